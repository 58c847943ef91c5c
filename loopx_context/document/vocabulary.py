# ruff: noqa: RUF001
"""All the words and marks that say how far a task is, or what is required: a row for each meaning, a column a language.

Phrases are in lower case, without punctuation, and parted by commas. In a place where a mark stands, one that is not
here is open. So a word belongs in the rows for unfinished work only if it must also be recognised elsewhere.
"""

from __future__ import annotations

from functools import cache

from loopx_context.document.rewording import FIRST_UNSPACED, words

TABLE: dict[str, dict[str, str]] = {
    # The four states. These count wherever they are set off from a task's text.
    "done": {
        "box": "x, X, ×, х, Х, √",
        "symbol": "✅, ✔, ✓, ☑, ☒, 🗸, 🗹, :white_check_mark:, :heavy_check_mark:, :ballot_box_with_check:",
        "en": "done, complete, completed, finished, shipped, implemented, merged, resolved, delivered, all done",
        "zh": "完成, 已完成, 已实现, 已解决, 已修复, 已上线",
        "ja": "完了, 完了済み, 済, 済み, 対応済み, 実装済み",
        "ko": "완료, 완료됨",
        "es": "hecho, hecha, completado, completada, completo, completa, terminado, terminada, finalizado, finalizada",
        "pt": "feito, feita, concluído, concluída, concluido, concluida",
        "fr": "fait, faite, terminé, terminée, fini, achevé, livré",
        "de": "erledigt, fertig, abgeschlossen, umgesetzt",
        "ru": "готово, готов, готова, сделано, выполнено, выполнена, выполнен, "
        "завершено, завершена, завершён, завершен",
    },
    "cancelled": {
        "en": "cancelled, canceled, dropped, won t do, won t fix, wont do, wontfix, obsolete, superseded, abandoned, "
        "not needed, no longer needed, not applicable, n a",
        "zh": "已取消, 取消",
        "ja": "中止, キャンセル",
        "ko": "취소, 취소됨",
        "es": "cancelado, cancelada, descartado, descartada",
        "pt": "cancelado, cancelada",
        "fr": "annulé, annulée, abandonné",
        "de": "abgebrochen, verworfen, entfällt",
        "ru": "отменено, отменена",
    },
    "open": {
        "symbol": "☐, ⬜, 🔲, □, ◻, ⏳, ⌛, 🚧, 🔄, 🔜, :construction:, :hourglass:, :hourglass_flowing_sand:, "
        ":white_large_square:, :black_square_button:",
        "en": "todo, to do, pending, in progress, wip, doing, ongoing, underway, not started, not done, not complete, "
        "incomplete, unfinished, planned, remaining, outstanding, backlog, in review, needs review, pending review, "
        "pending approval, awaiting review",
        "zh": "未完成, 进行中, 進行中, 待办, 待办事项, 待完成, 待处理, 未开始, 待开始",
        "ja": "未完了, 未着手, 進行中, 作業中, 対応中, 未対応",
        "ko": "미완료, 진행 중, 진행중, 대기, 예정, 할 일",
        "es": "pendiente, pendientes, en progreso, en curso, por hacer, sin empezar",
        "pt": "pendente, pendentes, em andamento, em progresso, a fazer, não iniciado",
        "fr": "à faire, en cours, en attente, non commencé",
        "de": "offen, ausstehend, in arbeit, in bearbeitung, zu erledigen, nicht erledigt",
        "ru": "в работе, в процессе, не начато, не готово, не сделано, не выполнено, осталось",
    },
    "blocked": {
        "box": "!",
        "symbol": "❌, ✗, ✘, ⛔, 🚫, 🛑, ⏸, :x:, :no_entry:",
        "en": "blocked, failed, failing, deferred, postponed, on hold, paused, stuck, waiting, skipped, stub, stubbed, "
        "partial, partially, partly, half done, untested, unverified, not run, not tested, not verified, "
        "not implemented, not working, not deployed, not finished, could not, couldn t, unable, reverted, fixme",
        "zh": "阻塞, 受阻, 已阻塞, 失败, 跳过, 已跳过, 暂缓, 推迟, 延期, 部分完成, 未实现, 未测试, 未验证",
        "ja": "保留, 失敗, スキップ, 延期, ブロック中, 未実装, 未検証, 一部のみ",
        "ko": "보류, 실패, 차단됨, 건너뜀, 연기, 미구현, 부분 완료",
        "es": "bloqueado, bloqueada, fallido, omitido, omitida, aplazado, pospuesto, parcial, sin probar",
        "pt": "bloqueado, bloqueada, falhou, adiado, adiada, pulado, parcial, não testado",
        "fr": "bloqué, bloquée, échec, échoué, reporté, reportée, partiel, non testé",
        "de": "blockiert, fehlgeschlagen, übersprungen, verschoben, zurückgestellt, teilweise, nicht getestet",
        "ru": "заблокировано, отложено, пропущено, частично, заглушка, не проверено",
    },
    # These are too common to count anywhere but as the value of a status.
    "done, as a status": {
        "symbol": "🟢",
        "en": "yes, y, x, true, ok, pass, passed, passes, passing, closed, fixed, verified, deployed, released, landed",
        "zh": "是, 通过, 已通过",
        "ja": "はい",
        "ko": "예, 통과",
        "es": "sí, listo, lista",
        "pt": "sim, pronto, pronta",
        "fr": "oui",
        "de": "ja",
        "ru": "да",
    },
    "open, as a status": {
        "symbol": "🟡, 🟠, 🔴, ⚪, ⭕, ⚠",
        "en": "no, false, open, fail, review, ready for dev, ready for review, drafted, started, queued, tbd",
        "zh": "否",
        "ja": "いいえ",
        "ko": "아니오",
        "es": "abierto",
        "pt": "não, aberto",
        "fr": "non, ouvert",
        "de": "nein",
        "ru": "нет",
    },
    # In a remark on a ticked task, these leave it unfinished, as do the open and the blocked words.
    "reservation": {
        "en": "missing, broken, mocked, placeholder, hardcoded, not yet, except, mostly, do later, needs testing, "
        "needs verification, needs work, temporarily disabled",
    },
    # What can follow such a word when it describes the task: "skipped for now", but not "skipped files".
    "link": {
        "en": "for, because, until, till, by, on, to, due, as, since, in, at, only, pending, done, implemented, "
        "complete, implementation, out, see, the, with, yet, test, verify, run",
        "es": "por, hasta",
        "pt": "por, até",
        "fr": "par, pour, car",
        "de": "wegen, bis, weil",
        "ru": "до, из",
    },
    # What takes such a word back, as in "retry if failed". So does the next row, as in "0 failed".
    "denial": {"en": "never, not, without, if, when, on, as, or, was, previously"},
    # What stands in an empty list.
    "nothing": {
        "en": "0, zero, no, none, nothing, empty, n a",
        "zh": "无, 暂无, 没有",
        "ja": "なし, 特になし",
        "ko": "없음",
        "es": "nada, ninguno, ninguna",
        "pt": "nenhum, nenhuma",
        "fr": "aucun, aucune, rien",
        "de": "keine, nichts",
        "ru": "нет, ничего",
    },
    # What can follow that and still name no work, as in "No known blockers". So can fillers, and unfinished states.
    "after nothing": {
        "en": "yet, so, far, for, now, at, the, this, moment, time, present, here, else, more, further, left, to, do, "
        "in, progress, open, active, known, identified, found, outstanding, blocker, blockers, issues, todos, steps",
        "es": "por, ahora",
        "pt": "por, enquanto",
        "fr": "pour, l, instant",
        "de": "offenen, punkte",
    },
    # What adds nothing to a state, as in "Remaining work" or "not actually run".
    "filler": {
        "en": "tasks, task, work, items, still, currently, current, actually, really, fully, been, what, s, is",
        "zh": "任务",
        "es": "tareas",
        "pt": "tarefas",
        "fr": "tâches",
        "de": "aufgaben, noch",
        "ru": "задачи",
    },
    # The name of a field or a column that holds a status.
    "status": {
        "en": "status, current status, overall status, task status, phase status, implementation status",
        "zh": "状态, 狀態, 当前状态, 完成状态",
        "ja": "状態, ステータス, 状況",
        "ko": "상태",
        "es": "estado",
        "pt": "estado, situação",
        "fr": "statut, état",
        "de": "status",
        "ru": "статус, состояние",
    },
    # One that may hold something else, so that only a known value counts.
    "maybe a status": {
        "en": "state, progress, result, outcome, passes, checked",
        "zh": "进度, 结果",
        "ja": "進捗, 結果",
        "ko": "진행률, 결과",
        "es": "progreso, resultado",
        "pt": "progresso, resultado",
        "fr": "avancement, résultat",
        "de": "stand, fortschritt, ergebnis",
        "ru": "прогресс, результат",
    },
    # Headings, besides the states themselves, over a list of what is still to do.
    "heading of open work": {
        "en": "todos, to dos, next, next steps, next up, up next, left, left to do, open, blockers, "
        "remaining steps, not done yet, not yet done, not yet started, not yet implemented, open issues, upcoming",
        "zh": "下一步, 剩余工作, 剩余任务, 待办任务",
        "ja": "残タスク, 残作業, 次のステップ",
        "ko": "남은 작업, 다음 단계",
        "es": "próximos pasos",
        "pt": "próximos passos",
        "fr": "reste à faire, prochaines étapes",
        "de": "offene, offene punkte, nächste schritte",
        "ru": "следующие шаги",
    },
    # Words of headings under which only boxes and statuses are tasks. A ✅ or ❌ there is for or against something.
    "heading of no work": {
        "en": "notes, note, overview, background, context, summary, goal, goals, scope, criteria, requirements, "
        "constraints, rules, principles, guidelines, conventions, example, examples, pros, cons, benefits, options, "
        "alternatives, comparison, decisions, risks, references, future, ideas, log, changelog, history, learned, "
        "why, motivation, purpose, states, prerequisites, existing, constitution, patterns, not, model, outcomes",
        "zh": "备注, 背景, 概述, 目标, 非目标, 验收标准, 示例, 风险",
        "ja": "備考, メモ, 背景, 概要, 目的",
        "ko": "참고, 배경, 개요, 목표",
        "es": "notas, contexto, objetivo, alcance, criterios, riesgos",
        "pt": "notas, contexto, objetivo, escopo, critérios, riscos",
        "fr": "contexte, objectif, critères, risques",
        "de": "notizen, hinweise, hintergrund, ziel, risiken",
        "ru": "заметки, примечания, контекст, цель, риски",
    },
    # What introduces an explanation of the marks.
    "legend": {
        "en": "legend, key, meaning, means, mark, marks, markers, symbol, symbols, notation, status legend, "
        "status key, status values, status definitions, statuses",
        "zh": "图例, 状态说明, 含义",
        "ja": "凡例, 意味",
        "ko": "범례, 의미",
        "es": "leyenda, significado",
        "pt": "legenda, significado",
        "fr": "légende, signification",
        "de": "legende, bedeutung",
        "ru": "легенда, обозначения, значение",
    },
    # How a heading, label, tag or key over requirements ends.
    "heading of requirements": {
        "en": "acceptance, criteria, criterion, acceptance tests, acceptance checks, acceptance gates, scenario, "
        "scenarios, requirement, requirements, success, success metrics, success conditions, definition of done, "
        "done when, done means, validation, verification, verify, test strategy, independent test, edge cases, "
        "constraint, constraints, rules, principles, invariants, guardrails, boundaries, limits, non negotiables, "
        "must have, must haves, what i need, what we need, stop, stop condition, stop conditions, stopping conditions, "
        "when to stop, scope, frozen after approval, goal, goals",
        "zh": "验收, 验收标准, 验收条件, 驗收標準, 成功标准, 完成标准, 停止条件, 约束, 约束条件, 限制, 需求, 要求, "
        "规则, 原则, 范围, 目标",
        "ja": "要件, 受け入れ基準, 受け入れ条件, 受入基準, 受入条件, 完了条件, 成功基準, 停止条件, 制約, 制約事項, "
        "制約条件, ルール, 原則, スコープ",
        "ko": "요구사항, 요구 사항, 인수 조건, 인수 기준, 수용 기준, 완료 조건, 성공 기준, 제약, 제약 조건, 제약사항, "
        "규칙, 범위",
        "es": "requisitos, requerimientos, criterios de aceptación, criterios de éxito, definición de hecho, "
        "restricciones, reglas, alcance, validación",
        "pt": "requisitos, critérios de aceitação, critérios de aceite, critérios de sucesso, definição de pronto, "
        "restrições, regras, escopo, validação",
        "fr": "exigences, critères d acceptation, critères de succès, critères de réussite, contraintes, règles, "
        "périmètre",
        "de": "anforderungen, abnahme, abnahmekriterien, akzeptanzkriterien, erfolgskriterien, fertig wenn, "
        "einschränkungen, randbedingungen, rahmenbedingungen, vorgaben, grenzen, regeln, umfang",
        "ru": "требования, критерии приёмки, критерии приемки, критерии успеха, критерии готовности, ограничения, "
        "правила",
    },
    "heading of non-goals": {
        "en": "non goal, non goals, nongoals, out of scope, not in scope, not doing, not included, won t do, "
        "not in this release, won t have, will not do, not planned, excluded, exclusions, descoped, non requirements",
        "zh": "非目标, 不做, 范围外, 不在范围内, 不包含",
        "ja": "対象外, スコープ外, 範囲外, やらないこと, 非目標",
        "ko": "범위 외, 범위 밖, 제외, 비목표",
        "es": "fuera de alcance, fuera del alcance, no objetivos",
        "pt": "fora de escopo, fora do escopo, não objetivos",
        "fr": "hors périmètre, hors du périmètre, hors champ, non objectifs",
        "de": "nicht ziele, nichtziele, nicht im umfang, abgrenzung, nicht enthalten",
        "ru": "вне рамок, не входит, не цели, не делаем",
    },
    # One over what need not be done now.
    "heading of later": {
        "en": "later, future, future requirements, future enhancements, future improvements, future considerations, "
        "v2, v2 requirements, next version, next release, post mvp, post launch, deferred, deferred requirements, "
        "postponed, parked, parking lot, icebox, backlog, someday, maybe, ideas, suggestions, nice to have, "
        "nice to haves, optional, stretch, stretch goals, dropped, cancelled, removed requirements, follow up, "
        "follow ups, follow up story",
        "zh": "以后, 以后再说, 后续, 后续版本, 未来, 二期, 暂缓, 可选",
        "ja": "今後, 将来, 将来対応, 後回し, 見送り, 次期対応, 任意",
        "ko": "나중에, 추후, 향후",
        "es": "más adelante, más tarde, futuro, opcional",
        "pt": "mais tarde, depois, futuro, opcional",
        "fr": "plus tard, ultérieurement, facultatif",
        "de": "später, zukunft, zurückgestellt",
        "ru": "позже, потом, на будущее",
    },
    # One over a numbered list of work, which needs no boxes.
    "heading of steps": {
        "en": "steps, tasks, plan, implementation steps, implementation plan",
        "zh": "步骤, 任务",
        "ja": "手順, 作業, タスク",
        "ko": "단계, 작업",
        "es": "pasos, tareas",
        "pt": "passos, tarefas",
        "fr": "étapes, tâches",
        "de": "schritte, aufgaben",
        "ru": "шаги, задачи",
    },
    # The name of a section, field or column that is kept up to date as the work goes on, besides a status.
    "record": {
        "en": "note, notes, comment, comments, evidence, results, log, actual, measured, updated, last updated, "
        "updated at, last amended, last modified, last run, created, date, done, completed, owner, assignee, "
        "priority, id",
        "zh": "备注, 更新时间, 最后更新, 日期, 证据",
        "ja": "備考, メモ, 最終更新, 更新日",
        "ko": "비고, 메모, 최종 수정",
        "es": "notas, última actualización, fecha",
        "pt": "notas, última atualização",
        "fr": "remarques, dernière mise à jour",
        "de": "notizen, anmerkungen, zuletzt aktualisiert, datum",
        "ru": "заметки, примечания, обновлено, дата",
    },
    # What makes a requirement of a line, wherever it stands.
    "must": {
        "en": "must, mustn, shall, never, has to, have to, may not, stop and",
        "zh": "必须, 必須, 不得, 禁止, 严禁, 不能",
        "ja": "必ず, ならない, いけない",
        "ko": "반드시, 해야, 금지, 절대",
        "es": "debe, deben, deberá, nunca",
        "pt": "deve, devem, deverá, nunca",
        "fr": "doit, doivent, jamais",
        "de": "muss, müssen, darf, dürfen, niemals, nie",
        "ru": "должен, должна, должно, должны, нельзя, никогда",
    },
    # At the start or end of a remark, these take back what a line asks for.
    "waiver": {
        "en": "now optional, waived, descoped, out of scope, not in scope, not required, no longer required, "
        "no longer applies, does not apply, not necessary, unnecessary, not enforced, nice to have, best effort, "
        "if possible, where possible, when possible, if feasible, where feasible, if time, where practical, ideally, "
        "except, unless, excluding, apart from, other than, exempt, only if, only when, only for, only on, relaxed, "
        "good enough, close enough, is acceptable, "
        "is enough, stretch goal, withdrawn",
        "zh": "可选, 除外, 除非, 不需要, 不再需要, 无需, 暂不, 暂缓, 推迟, 尽量, 跳过, 不做, 不适用",
        "ja": "任意, 不要, 除く, 除いて, 対象外, 可能であれば, できれば, 見送り, 延期, 省略",
        "ko": "선택 사항, 제외, 불필요, 가능하면, 생략",
        "es": "opcional, excepto, salvo, si es posible, no es necesario, aplazado",
        "pt": "opcional, exceto, se possível, não é necessário, adiado",
        "fr": "facultatif, optionnel, sauf, si possible, pas nécessaire, reporté",
        "de": "ausser, ausgenommen, wenn möglich, falls möglich, nicht nötig, nicht erforderlich, später, verschoben",
        "ru": "необязательно, кроме, по возможности, не требуется, отложено",
    },
    # These, and the cancelled words, do so only as a whole remark or before a link, as in "skipped for now".
    "waiver, by itself": {"en": "optional, deferred, postponed, skipped, exception"},
}


@cache
def entries(*rows: str, column: str | None = None) -> frozenset[str]:
    """What some rows have in one column or, by default, in those of all languages."""
    cells = [(name, cell) for row in rows for name, cell in TABLE[row].items()]
    wanted = [cell for name, cell in cells if (name == column if column else name not in ("box", "symbol"))]
    return frozenset(entry for cell in wanted for entry in cell.split(", "))


def phrases_in(text: str, *rows: str) -> set[str]:
    """The entries of some rows that a text has. Chinese, Japanese and Korean set no spaces around them."""
    by_first_word, unspaced = _index(rows)
    said = words(text)
    found = set() if text.isascii() else {phrase for phrase in unspaced if phrase in text}
    for word in by_first_word.keys() & said:
        spaced = f" {' '.join(said)} "
        found.update(phrase for phrase in by_first_word[word] if f" {phrase} " in spaced)
    return found


@cache
def _index(rows: tuple[str, ...]) -> tuple[dict[str, list[str]], list[str]]:
    by_first_word: dict[str, list[str]] = {}
    for phrase in entries(*rows):
        by_first_word.setdefault(phrase.split()[0], []).append(phrase)
    return by_first_word, [phrase for phrase in entries(*rows) if phrase >= FIRST_UNSPACED]
