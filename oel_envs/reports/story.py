"""The story of a run of POET, for the report: who descends from whom, who helped whom, and how far they got."""

import io
from html import escape

from PIL import Image

from oel_envs.errors import InputError, require_extra
from oel_envs.evaluation.table import Table
from oel_envs.levels import Level, load_levels
from oel_envs.reports.drawing import tree
from oel_envs.reports.drawing.films import film
from oel_envs.reports.family import Family, Pair
from oel_envs.reports.markup import folded, image, scrolling, svg
from oel_envs.reports.records import RunRecord
from oel_envs.runs.logs import LEVELS_FILE

MAX_PAIRS_LISTED, FILMS = 200, 3
_MAX_INDENT, _FILM_FRAMES, _FILM_SIDE = 12, 100, 360


def story(family: Family, run: RunRecord) -> str:
    rejected = ", ".join(f"{count} {reason}" for reason, count in family.rejections.most_common()) or "none"
    ordered = tree.in_tree_order(family.pairs)
    listed = "".join(_pair(pair, depth) for pair, depth in ordered[:MAX_PAIRS_LISTED])
    title = f"The first {MAX_PAIRS_LISTED} pairs" if len(ordered) > MAX_PAIRS_LISTED else "The pairs and their levels"
    return (
        f"{svg(tree.tree_figure(family, run.spent['step']), 'Family tree')}"
        f"<p>Children rejected: {escape(rejected)}.</p>"
        f"<h3>The hardest levels solved</h3>{_films(family, run)}"
        f"<h3>Transfers that mattered</h3>{_transfers(family)}{folded(title, listed, is_open=True)}"
    )


def _films(family: Family, run: RunRecord) -> str:
    """The rest of the story needs neither the agents nor the environment, so it is told even if they are missing."""
    try:
        require_extra("train")
        from oel_envs.agents.policy import load_policy

        task, figures = run.make_task({}), []
        kept = set(load_levels(run.path / LEVELS_FILE))  # A shipped run has only some of its levels and agents.
        for pair in [pair for pair in family.hardest_solved(task.level_space) if pair.level in kept][:FILMS]:
            agents = {pair.level: load_policy(run.path, pair.agent)}
            gif = film(agents.get, task, {pair.agent: pair.level}, frames=_FILM_FRAMES, largest=_FILM_SIDE)
            figures.append(f"<figure>{image(gif, 'gif', f'Pair {pair.number}: {_numbers(pair)}')}</figure>")
    except (InputError, ImportError, NotImplementedError) as error:
        return f"<p><small>There are no films: {escape(str(error))}</small></p>"
    about = "One new episode each, played by the pair's last agent." if figures else "No level was solved."
    return f'<div class="films">{"".join(figures)}</div><p><small>{about}</small></p>'


def _transfers(family: Family) -> str:
    def shown(score: float | None) -> str:
        return "" if score is None else f"{score:.4g}"

    decisive = [(pair, transfer) for pair in family.pairs if (transfer := pair.decisive_transfer)]
    rows = [
        [str(pair.number), str(source), f"{step:,}", shown(before), shown(score), f"{pair.solved:,}"]
        for pair, (step, source, before, score) in decisive
    ]
    header = ["pair", "agent of", "at step", "score before", "score after", "solved at step"]
    about = (
        f"Of {sum(len(pair.transfers) for pair in family.pairs)} transfers, {len(rows)} brought the agent that went on "
        "to solve the level. A child's first agent counts if it is not its parent's."
    )
    return f"<p>{about}</p>" + (scrolling(Table(header, rows)) if rows else "")


def _pair(pair: Pair, depth: int) -> str:
    notes = [f"Pair {pair.number}" + ("" if pair.parent is None else f", child of {pair.parent}")]
    if pair.best_score is not None:
        notes.append(f"best score {pair.best_score:.4g}")
    events = {"born": pair.born, "solved": pair.solved, "retired": pair.retired}
    notes += [f"{event} at step {step:,}" for event, step in events.items() if step is not None]
    if pair.transfers:
        notes.append(f"agents from {', '.join(str(transfer.source) for transfer in pair.transfers)}")
    style = "pair" if pair.solved is None else "pair solved"
    return (
        f'<figure class="{style}" style="margin-left: {min(depth, _MAX_INDENT)}em">{_picture(pair.level)}'
        f"<figcaption>{escape('; '.join(notes))}<br><small>{escape(_numbers(pair))}</small></figcaption></figure>"
    )


def _numbers(pair: Pair) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in pair.description.items() if value)


def _picture(level: Level) -> str:
    try:
        picture = Image.fromarray(level.draw())
    except NotImplementedError:
        return ""
    content = io.BytesIO()
    picture.quantize(32, Image.Quantize.FASTOCTREE).save(content, "png")
    return image(content.getvalue(), "png", f"Level {level.id}")
