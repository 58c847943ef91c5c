"""A reader of deltas that, like a model, cannot use line numbers. It follows codecs/README.md and shares no code with
the product.

It looks for each hunk by its label, its `after:` lines and its old lines, and must find exactly one place. The numbers
serve only to mark its answer. It does not even count the lines of a gap, unless it is told to.

To run it over histories, as for `bench --history`: python tests/reader.py FOLDER...
"""

import re
import sys
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

GAP = re.compile(r"… (\d+) more lines …")


@dataclass
class Hunk:
    label: str
    first: int  # The answer: where the hunk starts in the base, and how many lines it replaces.
    count: int
    above: list = field(default_factory=list)
    old: list = field(default_factory=list)  # As shown, with those that stay.
    new: list = field(default_factory=list)
    moved: list = field(default_factory=list)  # Each line as shown, with its destination.


def lines_of(data):
    return [line.decode().rstrip() for line in data.splitlines()]


def hunks(body):
    found = []
    for line in (line.decode() for line in body.splitlines()):
        prefix, _, text = line.partition(" ")
        text = text.rstrip()
        if header := re.fullmatch(r"@@ (\d+),(\d+)(?: in (.*))?", line, re.DOTALL):
            found.append(Hunk(header[3] or "", int(header[1]) - 1, int(header[2])))
        elif prefix == "after:":
            found[-1].above.append(text)
        elif prefix == "moved:" and not GAP.fullmatch(text):
            text, _, destination = text.partition(" → now ")
            found[-1].moved.append((text, destination))
        if prefix in ("-", "=", "moved:") and text not in ("", "(blank line)"):
            found[-1].old.append(text)
        if prefix in ("+", "="):
            found[-1].new.append(text)
    return found


def fits(shown, line):
    pattern = ".+".join(map(re.escape, shown.split("…")))
    return shown == line or ("…" in shown and re.fullmatch(pattern, line, re.DOTALL) is not None)


def indent(line):
    return len(line) - len(line.lstrip())


def heading_levels(lines):
    levels, fence = {}, None
    for index, line in enumerate(lines):
        marks = re.match(r"\s*(```+|~~~+)([^`]*)$", line)
        if fence:
            fence = None if marks and marks[1].startswith(fence) and not marks[2] else fence
        elif marks:
            fence = marks[1]
        elif hashes := re.match(r" {0,3}(#{1,6})(\s|$)", line):
            levels[index] = len(hashes[1])
        elif index and re.fullmatch(r"={3,}|-{3,}", line):
            stands_alone = index == 1 or not lines[index - 2]
            if stands_alone and lines[index - 1][:1].isalnum():
                levels[index - 1] = 1 if line[0] == "=" else 2
    return levels


class Document:
    """A block is a range of lines that starts with the one that names it."""

    def __init__(self, lines, counts=False):
        self.lines, self.counts = lines, counts
        self.levels = heading_levels(lines)

    def indented_block(self, start):
        opener = self.lines[start]
        for index in range(start + 1, len(self.lines)):
            line = self.lines[index]
            if not line or indent(line) > indent(opener):
                continue
            if indent(line) == indent(opener) and re.fullmatch(r"\s*[}\]]+,?", line):
                return range(start, index + 1)
            is_its_list = opener.endswith(":") and not opener.lstrip().startswith("-") and line.lstrip()[0] == "-"
            if not (is_its_list and indent(line) == indent(opener)) and not line.lstrip().startswith("#"):
                return range(start, index)
        return range(start, len(self.lines))

    def markdown_block(self, start):
        rest = range(start + 1, len(self.lines))
        if start in self.levels:
            ends = (index for index in rest if self.levels.get(index, 9) <= self.levels[start])
        elif re.match(r"\s*([-*+]|\d+[.)])\s", self.lines[start]):
            ends = (
                index for index in rest if self.lines[index] and indent(self.lines[index]) <= indent(self.lines[start])
            )
        else:
            ends = (index for index in rest if "|" not in self.lines[index])
        return range(start, next(ends, len(self.lines)))

    def outermost(self, starts):
        least = min((indent(self.lines[start]) for start in starts), default=0)
        return [self.indented_block(start) for start in starts if indent(self.lines[start]) == least]

    def has_fields(self, record, names):
        own_indent = min((indent(self.lines[at]) for at in record[1:] if ":" in self.lines[at]), default=0)
        first, *rest = self.lines[record.start : record.stop]
        own = [line for line in rest if indent(line) == own_indent and not line.lstrip().startswith("-")]
        own = [line.strip().lstrip("{- ").removesuffix(",") for line in (first, *own)]
        choices = [[names]] + [[names[: cut.start()], names[cut.end() :]] for cut in re.finditer(", ", names)]
        return not names or any(all(any(fits(name, line) for line in own) for name in each) for each in choices)

    def blocks_named(self, name, inside):
        if name == "the front matter":
            return [range(self.lines.index("---", 1))]
        if name.startswith("{") and name.endswith("}"):
            starts = [at for at in inside if at and re.match(r"\s*(\}, )?\{|\s*-( |$)", self.lines[at])]
            starts += [0] if 0 in inside and self.lines[0].startswith("- ") else []
            return [record for record in self.outermost(starts) if self.has_fields(record, name[1:-1])]
        key = re.compile(rf"""\s*["']?{re.escape(name)}["']?:\s*([\[{{]|[|>&]\S*)?\s*(#.*)?""")
        keys = self.outermost([at for at in inside if key.fullmatch(self.lines[at])])
        return keys or [self.markdown_block(at) for at in inside if fits(name, self.lines[at].strip())]

    def blocks(self, label, inside):
        """A name may itself have " > " in it, so each way to split the label is tried."""
        found = self.blocks_named(label, inside)
        for cut in re.finditer(" > ", label):
            for outer in self.blocks_named(label[: cut.start()], inside):
                found += self.blocks(label[cut.end() :], outer[1:])
        return found

    def filled_from(self, index):
        return next((at for at in range(index, len(self.lines)) if self.lines[at]), len(self.lines))

    def follow(self, shown, index):
        """The index just after the lines `shown`, if they stand at `index`. A gap ends at the first line that fits."""
        for text, following in pairwise([*shown, None]):
            if gap := GAP.fullmatch(text):
                ahead = (at for at in range(index + 1, len(self.lines)) if fits(following, self.lines[at]))
                index = index + int(gap[1]) if self.counts else next(ahead, len(self.lines))
                continue
            index = self.filled_from(index)
            if index >= len(self.lines) or not fits(text, self.lines[index]):
                return None
            index += 1
        return index

    def starts(self, above, block, inside):
        """Each index in `block` that the `after:` lines could lead to."""
        if not above:
            return block
        if above[0] == "(the start)":
            return [self.follow(above[1:], 0)]
        if end_of := re.fullmatch(r"\(the end of (.*)\)", above[0], re.DOTALL):
            return [each.stop for each in self.blocks_named(end_of[1], inside)]
        # Where the label fits several blocks, the lines may lead down from further up.
        from_inside = {self.follow(above, at) for at in block if self.lines[at]} - {None}
        from_above = {self.follow(above, at) for at in range(block.start) if self.lines[at]}
        return from_inside or from_above.intersection(range(block.start + 1, block.stop + 1))

    def places(self, hunk):
        """Each span of lines that the hunk could mean. Blank lines at its ends make no difference."""
        whole = range(len(self.lines))
        found = set()
        for block in self.blocks(hunk.label, whole) if hunk.label else [whole]:
            for start in self.starts(hunk.above, block, block[1:] if hunk.label else block):
                end = None if start is None else self.follow(hunk.old, start)
                last_start = block.stop - 1 if hunk.old else self.filled_from(block.stop)
                if end is not None and self.filled_from(start) <= last_start:
                    found.add((self.filled_from(start), self.filled_from(end)))
        return found

    def is_at(self, shown, destination):
        """Whether a line that is said to have moved stands at its destination."""
        whole = range(len(self.lines))
        cuts = [(cut.start(), cut[1], cut.end()) for cut in re.finditer("(?:^|, )(after|below) ", destination)]
        for label_end, relation, start in [*cuts, (len(destination), "below", None)]:
            label = destination[:label_end].removeprefix("in ")
            above = [] if start is None or destination == "below that" else [destination[start:]]
            for block in self.blocks(label, whole) if label else [whole]:
                stripped = Document([line.strip() for line in self.lines]) if above and above[0][0] != "(" else self
                for after in stripped.starts(above, block, block[1:] if label else block) if above else [block.start]:
                    lines = [] if after is None else [line for line in self.lines[after : block.stop] if line]
                    if any(fits(shown, line) for line in lines[: 1 if relation == "after" else None]):
                        return True
        return False


def unplaced(base, body, counts=False):
    """The hunks for which the reader finds no place, a wrong one, or several."""
    lines, shift, missed = lines_of(base), 0, []
    for hunk in hunks(body):
        start, end = hunk.first + shift, hunk.first + shift + hunk.count
        document = Document(lines, counts)
        if document.places(hunk) != {(document.filled_from(start), document.filled_from(end))}:
            missed.append(hunk)
        lines = lines[:start] + hunk.new + lines[end:]
        shift += len(hunk.new) - hunk.count
    return missed


def report(folders):
    from loopx_context.codec import delta
    from loopx_context.demo import revisions

    for folder in folders:
        total, too_slow, missed, counted = 0, 0, [], 0
        for old, new in pairwise(revisions.from_folder(folder)):
            if (rendered := delta.render(old, new)) is None:
                too_slow += 1
                continue
            total += len(rendered)
            missed += unplaced(old, b"".join(rendered))
            counted += len(unplaced(old, b"".join(rendered), counts=True))
        print(f"{folder.name}: {len(missed)} of {total} hunks not placed, or {counted} if it counts gaps", end="")
        print(f"; {too_slow} steps had no delta" if too_slow else "")
        for hunk in missed:
            print(f"  line {hunk.first + 1}, in {hunk.label!r}, after {hunk.above}: {hunk.old[:2]}")


if __name__ == "__main__":
    report([Path(argument) for argument in sys.argv[1:]])
