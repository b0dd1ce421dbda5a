"""Cross-validate the additive model: which form it takes, which texts help, and its lambda.

Each fold learns its own penalties, codes and pairs, so what it predicts for its held-out rows is
honest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from glmserve import spill
from glmserve.additive.basis import Basis
from glmserve.additive.learner import Learned, Learner, Recipe
from glmserve.additive.newton import NewtonSolver, Response
from glmserve.arrays import Floats, Ints
from glmserve.glm.threads import Threads
from glmserve.model.risk_sets import RiskSets
from glmserve.schemas.fit import Candidate
from glmserve.schemas.job import Progress
from glmserve.training.additive.forms import Form, Target
from glmserve.training.loss_curve import LossCurve, is_pooled, loss_sign, pooled_scores
from glmserve.training.progress import SEARCHED

# Penalties are learned from at most so many rows in a fold, and in the final model.
_FOLD_ROWS, _FINAL_ROWS = 40_000, 150_000
# Lambda multiplies the learned penalties. The grid grows at an end whose lambda is the best.
_LAMBDAS = (2.0, 1.0, 0.5, 0.25, 0.125)
_GROWTH, _MOST_GROWTHS = 4.0, 6
_WORTH_A_LAMBDA = 0.002
# A form is worth another fold while it may be better than the leader by this share.
_WORTH_A_FOLD = 0.01
# In standard errors.
_CLEAR_GAIN = 1.5
# In log likelihood a row.
_CLOSE_ENOUGH = 1e-4
# Learning holds some twenty arrays by weight. Beyond both of these, the folds take turns, and the
# threads share each pass.
_MANY_WEIGHTS, _MANY_MARGINS = 150_000, 200
# Of a job's progress, what comes before the search.
FEATURES_SHARE = 0.4


class Fold(NamedTuple):
    """Ascending places among the training rows."""

    trained: Ints
    held_out: Ints


def thinned(rows: Ints, most: int) -> Ints:
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def solve_fold(solver: NewtonSolver, learned: Learned, strength: float) -> None:
    enough = _CLOSE_ENOUGH * learned.dispersion * solver.basis.n_rows
    solver.solve(learned.variances / strength, enough)


@dataclass
class Lesson:
    """One form, learned from one fold's rows."""

    form: Form
    fold: Fold
    learned: Learned
    tested: Ints
    tested_eta: Floats
    """The held-out rows that are scored, and their linear predictor at lambda 1."""
    path: dict[float, Floats]
    """Its weights by lambda."""
    scores: dict[float, float]


class FormSearch:
    def __init__(
        self,
        basis: Basis,
        recipe: Recipe,
        target: Target,
        threads: Threads,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.basis, self.recipe, self.target = basis, recipe, target
        self.threads, self.on_progress = threads, on_progress
        self.work = 1e4 * basis.n_rows * len(basis.margins) * (basis.n_rows > 1_000)
        weights = target.response.outputs * sum(margin.rank for margin in basis.margins)
        if weights > _MANY_WEIGHTS and len(basis.margins) > _MANY_MARGINS:
            self.work = 0
        self._is_pooled = is_pooled(target.spec.cv.metric, target.family)
        self.candidates: list[Candidate] = []
        self.texts_help: list[bool] = []

    def _report(self, share: float, loss: float | None = None) -> None:
        done = FEATURES_SHARE + (SEARCHED - FEATURES_SHARE) * share
        self.on_progress(Progress(stage="cross_validation", progress=done, loss=loss))

    def _learn(self, form: Form, fold: Fold) -> Lesson:
        rows = thinned(fold.trained, _FOLD_ROWS if len(fold.held_out) else _FINAL_ROWS)
        recipe = replace(self.recipe, is_straight=form.is_straight)
        basis = self.basis.on_rows(rows, self.threads)
        learned = Learner(basis, self.response(form, rows), recipe).run()
        tested = thinned(fold.held_out, _FOLD_ROWS)
        eta = self.eta(learned, tested, learned.weights)
        return Lesson(form, Fold(rows, fold.held_out), learned, tested, eta, {}, {})

    def response(self, form: Form, rows: Ints) -> Response:
        return replace(self.target.response.on_rows(rows), family=form.loss)

    def solver(self, lesson: Lesson, rows: Ints, weights: Floats | None) -> NewtonSolver:
        basis = self.basis.with_terms(lesson.learned.terms).on_rows(rows, self.threads)
        return NewtonSolver(basis, self.response(lesson.form, rows), weights)

    def eta(self, learned: Learned, rows: Ints, weights: Floats) -> Floats:
        basis, offset = self.basis.with_terms(learned.terms), self.target.response.offset
        return spill.each(lambda some: basis.on_rows(some).times(weights) + offset[some], rows)

    def _judge(self, lessons: list[Lesson]) -> tuple[Form, Floats]:
        """Their form with the ceiling that suits it, and the losses of the held-out rows."""
        rows = np.concatenate([lesson.tested for lesson in lessons])
        eta = np.hstack([lesson.tested_eta for lesson in lessons])
        form = self.target.with_ceiling(lessons[0].form, rows, eta)
        return form, np.nan_to_num(self.target.losses(form, rows, eta), nan=np.inf)

    def _race(self, forms: list[Form], folds: Sequence[Fold]) -> list[Lesson]:
        """The best form's lessons. Fold by fold, forms that can hardly be the best drop out."""
        lessons: dict[Form, list[Lesson]] = {form: [] for form in forms}
        losses: dict[Form, Floats] = dict.fromkeys(forms, np.empty(0))
        for done, fold in enumerate(folds):
            if len(forms) == 1:
                break
            self._report(0.6 * done / len(folds))
            for lesson in self.threads.map(partial(self._learn, fold=fold), forms, self.work):
                lessons[lesson.form].append(lesson)
                losses[lesson.form] = self._judge(lessons[lesson.form])[1]
            leader = min(forms, key=lambda form: losses[form].mean() * (1 + form.handicap))
            least = losses[leader].mean()

            def may_win(form: Form, leader: Form = leader, least: float = least) -> bool:
                excess = losses[form] - losses[leader]
                doubt = 2 * excess.std() / np.sqrt(len(excess)) if len(excess) > 30 else np.inf
                return bool(excess.mean() - doubt < -_WORTH_A_FOLD * least)

            forms = [leader, *(form for form in forms if form != leader and may_win(form))]
        best = losses[forms[0]]
        self.candidates = [
            Candidate(
                l1_ratio=0,
                expansion=form.name,
                best_lambda=1,
                best_score=own.mean() / self.target.response.weights.mean(),
                folds=len(lessons[form]),
                relative_score=own.mean() / (best[: len(own)].mean() or 1),
            )
            for form, own in losses.items()
            if np.isfinite(own.mean())
        ]
        return lessons[forms[0]]

    def _drop_idle_texts(self, lessons: list[Lesson]) -> None:
        """A text stays if the held-out rows are clearly better predicted with its words."""
        starts = self.basis.bag_starts
        for words in map(slice, starts[:-1], starts[1:]):

            def gains(lesson: Lesson, words: slice = words) -> Floats:
                if not len(lesson.fold.held_out):
                    return np.empty(0)
                bare = lesson.learned.without(words)
                solver = self.solver(lesson, lesson.fold.trained, bare.weights)
                solve_fold(solver, bare, 1)
                losses = partial(self.target.losses, lesson.form, lesson.tested)
                without = losses(self.eta(bare, lesson.tested, solver.weights))
                return without - losses(lesson.tested_eta)

            gain = np.concatenate(self.threads.map(gains, lessons, self.work))
            self.texts_help.append(
                bool(gain.mean() > _CLEAR_GAIN * gain.std() / np.sqrt(len(gain)))
            )
            if not self.texts_help[-1]:
                for lesson in lessons:
                    lesson.learned = lesson.learned.without(words)

    def _walk(self, lesson: Lesson, lambdas: Sequence[float]) -> None:
        learned, trained, held_out = lesson.learned, lesson.fold.trained, lesson.tested
        solver = self.solver(lesson, trained, learned.weights)
        tested = self.basis.with_terms(learned.terms).on_rows(held_out)
        for strength in sorted(lambdas, key=lambda strength: abs(np.log(strength))):
            nearest = min(
                lesson.path, key=lambda known: abs(np.log(known / strength)), default=None
            )
            if nearest is not None and lesson.path[nearest] is not solver.weights:
                solver.move_to(lesson.path[nearest])
            solve_fold(solver, learned, strength)
            lesson.path[strength] = solver.weights
            if len(held_out) and not self._is_pooled:
                eta = tested.times(solver.weights) + self.target.response.offset[held_out]
                correction = self.target.correction(trained, solver.eta)
                lesson.scores[strength] = self.target.score(lesson.form, held_out, eta, correction)

    def _curve(self, lessons: list[Lesson], lambdas: list[float]) -> LossCurve:
        target = self.target
        if self._is_pooled:
            rows, counts = np.hstack([t.tested for t in lessons]), [len(t.tested) for t in lessons]
            etas = [[self.eta(t.learned, t.tested, t.path[s]) for t in lessons] for s in lambdas]
            sets = RiskSets.of(target.y[rows], target.score_weights[rows])
            scores = pooled_scores(sets, np.block(etas), np.array(counts)).T
        else:
            scores = np.array([[t.scores[strength] for strength in lambdas] for t in lessons])
        sizes = np.array([target.score_weights[lesson.fold.held_out].sum() for lesson in lessons])
        return LossCurve.of(loss_sign(target.spec.cv) * scores, sizes)

    def run(self, folds: Sequence[Fold]) -> tuple[list[Lesson], Floats, LossCurve]:
        """The folds' lessons and last that of all rows; the lambdas, descending; the curve."""
        cv, everything = self.target.spec.cv, spill.kept(np.arange(self.basis.n_rows))
        lessons = self._race(self.target.forms(), folds)
        # The longest task goes first.
        waiting, form = [Fold(everything, everything[:0]), *folds[len(lessons) :]], lessons[0].form
        self._report(0.6)
        final, *others = self.threads.map(lambda fold: self._learn(form, fold), waiting, self.work)
        lessons += [*others, final]
        form = self._judge(lessons)[0]
        for lesson in lessons:
            lesson.form = form
        self._drop_idle_texts(lessons)
        self._report(0.85)
        repeats = np.array_split(np.arange(len(folds)), cv.repeats)
        wanted: Sequence[float] = _LAMBDAS
        for _ in range(_MOST_GROWTHS + 1):
            self.threads.map(partial(self._walk, lambdas=wanted), lessons[::-1], self.work)
            lambdas = sorted(final.path, reverse=True)
            curve = LossCurve.average(
                [self._curve([lessons[i] for i in r], lambdas) for r in repeats]
            )
            least = float(curve.loss.min())
            self._report(1, loss_sign(cv) * least if least < np.inf else None)
            gains = np.abs(np.diff(curve.loss)) > _WORTH_A_LAMBDA * abs(least)
            if curve.chosen(cv) == 0 and gains[0]:
                wanted = [lambdas[0] * _GROWTH]
            elif curve.best == len(lambdas) - 1 and gains[-1]:
                wanted = [lambdas[-1] / _GROWTH]
            else:
                break
        return lessons, np.array(lambdas), curve
