"""Approving and rejecting. An approval flips the review and writes tomorrow's period in one transaction."""

from datetime import date

from analysis.space import Served
from tuner.errors import Conflict, InvalidInput
from tuner.evidence.situation import beliefs_of
from tuner.longrun.weights import reweighted
from tuner.programs.parameters import recentred, require_servable
from tuner.programs.periods import open_tomorrow
from tuner.programs.records import Edit, editing
from tuner.programs.state import Program, can_serve, served_of, space_of, typed, with_served
from tuner.reviews.outlook import outlook_of, predicted
from tuner.reviews.records import as_review, find, without_grounds
from tuner.schemas import reviews as api
from tuner.schemas.programs import Parameter
from tuner.store.home import Home
from tuner.store.tables import ReviewRow


def preview(home: Home, program: Program, review_id: int, amendments: api.Amendments) -> api.Outlook:
    """What approving with these amendments is expected to do. It changes nothing."""
    with home.database.read() as session:
        row = find(session, program, review_id)
    _require_approvable(row)
    outlook = api.Outlook.model_validate(row.outlook)
    if not amendments.except_ and not amendments.substitute:
        return outlook
    if unknown := {*amendments.except_, *amendments.substitute} - {move.parameter for move in outlook.moves}:
        raise InvalidInput(f"Review {review_id} has no move for {min(unknown)!r}. Check the parameter's name.")
    if both := amendments.substitute.keys() & amendments.except_:
        raise InvalidInput(f"{min(both)} is in both except and substitute. Choose one.")
    beliefs, today = beliefs_of(home, program), [move.from_ for move in outlook.moves]
    moves = list(outlook.moves)
    for place, (parameter, move) in enumerate(zip(program.parameters, outlook.moves, strict=True)):
        if move.parameter in amendments.except_:
            served = _as_served(program, parameter)
            reason = f"The reviewer left it as {'it is' if served.current == move.from_ else 'near as it may be'}."
        elif (value := amendments.substitute.get(move.parameter)) is not None:
            served = _substituted(parameter, move, value)
            reason = f"The reviewer chose this in place of {move.to:.10g}."
        else:
            continue
        values = {name: typed(parameter, one) for name, one in zip(("low", "to", "high"), served, strict=True)}
        moves[place] = predicted(beliefs, today, place, move.model_copy(update=values | {"reason": reason}))
    return outlook_of(beliefs, moves, row.data_blockers).model_copy(update={"weights": outlook.weights})


def approve(home: Home, program: Program, review_id: int, approval: api.Approval, actor: str) -> api.Review:
    outlook = preview(home, program, review_id, approval)
    if outlook.blockers and not (approval.override and approval.note.strip()):
        way_out = "Fix the cause and open a new review, or approve with override and a note that says why."
        raise Conflict(f"Review {review_id} is blocked. {' '.join(outlook.blockers[:3])} {way_out}")
    with editing(home, program.name, actor) as edit:
        row = find(edit.session, program, review_id)
        _require_approvable(row)  # again under the lock, so that one of two racing approvals wins
        edit.require_no_freeze()
        before = api.Outlook.model_validate(row.outlook).moves
        row.proposed = {
            old.parameter: old.to for old, new in zip(before, outlook.moves, strict=True) if old.to != new.to
        }
        if outlook.weights and not approval.keep_weights:
            edit.set_settings(reweighted(edit.program.settings, outlook.weights))
            edit.log("reweight", ", ".join(f"{w.metric} {w.old:g} to {w.new:g}" for w in outlook.weights.weights))
            outlook = outlook.model_copy(update={"weights": outlook.weights.model_copy(update={"applied": True})})
        row.outlook, row.overridden = without_grounds(outlook), bool(outlook.blockers)
        edit.set_parameters([_moved(edit.program.parameter(move.parameter), move) for move in outlook.moves])
        row.starts_on = open_tomorrow(edit, "approval")
        moved = ", ".join(f"{m.parameter} {m.from_} to {m.to}" for m in outlook.moves if m.from_ != m.to)
        overridden = ", blockers overridden" if row.overridden else ""
        return _close(edit, row, "approved", approval.note, f": {moved or 'no moves'}{overridden}")


def reject(home: Home, program: Program, review_id: int, rejection: api.Rejection, actor: str) -> api.Review:
    with editing(home, program.name, actor) as edit:
        row = find(edit.session, program, review_id)
        _require_pending(row)
        return _close(edit, row, "rejected", rejection.note, "")


def _close(edit: Edit, row: ReviewRow, status: api.Status, note: str, detail: str) -> api.Review:
    row.status, row.note, row.decided_by, row.decided_on = status, note, edit.actor, edit.program.today
    edit.log("approve" if status == "approved" else "reject", f"review {row.id}{detail}. {note}".strip())
    return as_review(row)


def _require_pending(row: ReviewRow) -> None:
    if row.status != "pending":
        by = f" by {row.decided_by} on {row.decided_on}" if row.decided_by else " by a newer one"
        raise Conflict(f"Review {row.id} was already {row.status}{by}. Use the latest review, or open a new one.")


def _require_approvable(row: ReviewRow) -> None:
    _require_pending(row)
    if row.outdated:
        raise Conflict(f"Review {row.id} is out of date: {row.outdated}. Open a new one.")


def _moved(parameter: Parameter, move: api.Move) -> Parameter:
    """A paused or retired parameter keeps its steps for when it resumes."""
    running = parameter.state == "running"
    return with_served(
        parameter,
        Served(move.low, move.to, move.high) if running else recentred(parameter, parameter, move.to),
    )


def _as_served(program: Program, parameter: Parameter) -> Served:
    """Its three values today, with any pull that is scheduled, as far as its bounds and state still allow."""
    post = (began := program.periods[-1].post(parameter.name)) and began.on(date.max)
    if post is None:
        return served_of(parameter)
    if post.state == parameter.state and can_serve(parameter, post.served):
        return post.served
    kept = space_of(parameter).serve(post.low, typed(parameter, post.current), post.high)
    if parameter.state != "running":
        return Served(*[kept.current] * 3)
    has_steps = post.state == "running" and kept.low < kept.high
    return kept if has_steps else recentred(parameter, parameter, kept.current)


def _substituted(parameter: Parameter, move: api.Move, value: float) -> Served:
    require_servable(parameter, value)
    if parameter.state != "running":
        return Served(value, value, value)
    return recentred(_moved(parameter, move), parameter, value)
