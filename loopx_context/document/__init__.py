"""The one parser of plans: a text in; its sections, tasks and fields out. Pure: nothing here does I/O.

Deltas, task counts and protection all read a `Doc` (doc.py), so they agree on what is a heading, code or a task. Each
part of a `Doc` is worked out, and its module imported, when it is first asked for, since a hook needs only a few.

    outline.py      the lines of a text; in Markdown, its front matter, fences, comments, headings and tables
    nesting.py      what lies inside what, line by line, in Markdown, YAML and JSON
    values.py       what JSON, YAML and front matter say, as dicts and lists
    vocabulary.py   the table of all words and marks that say how far a task is, or what is required
    marks.py        what a piece of one line says, by that table
    tasks.py        a task and its states; markdown_tasks.py and data_tasks.py say where a mark makes one
    xml_tasks.py    the tasks of a plan of GSD's, which has no marks
    line_text.py    what one line says, apart from its marks and its progress
    requirements.py what a text asks for, clause by clause
    rewording.py    whether one line is another in new words
"""
