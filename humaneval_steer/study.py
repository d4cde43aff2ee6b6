"""`Study`, the Python API: signatures and docstrings. The work is done in `steps`."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from humaneval_steer import steps
from humaneval_steer.kinds import KINDS, TRIPLETS
from humaneval_steer.settings import Settings
from humaneval_steer.settings.publishing import Source
from humaneval_steer.steps.shared.context import Context, need_models
from humaneval_steer.warehouse import Warehouse

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from humaneval_steer.report.page.document import Report
    from humaneval_steer.steering.vectors import StyleVector
    from humaneval_steer.steps.calibrate import Calibration

PathLike = str | os.PathLike[str]
Names = PathLike | Sequence[PathLike]
Bounds = tuple[float, float]
Method = TypeVar("Method", bound=Callable[..., Any])


def _staying_open(method: Method) -> Method:
    """For a verb that reads several times, and does nothing slow in between that would shut writers out."""

    @wraps(method)
    def call(study: "Study", *arguments: Any, **options: Any) -> Any:
        with study.warehouse.staying_open():
            return method(study, *arguments, **options)

    return cast(Method, call)


class Study:
    """One study: a warehouse, its settings, and every step from steering to the report.

    A verb stores the settings in force. A read never does: under settings that differ from the stored ones
    it is a what-if. Wherever a method takes `ids`, each is a pseudonym, a participant or submission id, or
    a response's id.

    >>> study = Study("study.duckdb")
    >>> study.ingest("ratings.csv")
    >>> study.effects()
    >>> study.report()
    """

    def __init__(
        self, db: PathLike = "study.duckdb", study: PathLike | None = None, **sections: dict[str, Any]
    ):
        """Name a study. Nothing is opened or created until a step needs it.

        Args:
            db: The warehouse file.
            study: The settings file. By default `study.toml` beside the warehouse, if there is one.
            sections: Settings that override the file's, as in `exclusions={"speed_share": 0.25}`.
        """
        warehouse = Warehouse(Path(db))
        file = Path(study) if study else warehouse.path.with_name("study.toml")
        flags = {f"{name}.{key}": value for name, table in sections.items() for key, value in table.items()}
        self._context = Context(warehouse, KINDS, file, True if study else None, flags)
        self.warehouse, self.study_file = warehouse, file

    def __repr__(self) -> str:
        return f"Study({str(self.warehouse.path)!r})"

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()

    @property
    def folder(self) -> Path:
        """The folder that holds the warehouse."""
        return self._context.folder

    @property
    def settings(self) -> Settings:
        """The settings in force. Each comes from a flag, study.toml, the warehouse or its default."""
        return self._context.settings

    def locate(self, path: PathLike) -> Path:
        """A path from the settings, which is relative to the settings file."""
        return self._context.locate(path)

    def init(self, template: "steps.init.Template") -> list[Path]:
        """Write a commented study.toml with a paper's protocol, or the simulated example's files."""
        return steps.init.init(self._context, template)

    @_staying_open
    def status(self) -> "steps.status.Status":
        """What is stored, who is excluded, and what to do next."""
        return steps.status.status(self._context)

    def power(
        self,
        *,
        source: Source | None = None,
        effect: float | str | None = None,
        target: float | None = None,
        prompts: Sequence[int] | int | None = None,
        raters: Sequence[int] | int | None = None,
        texts_per_rater: Sequence[int | str] | int | str | None = None,
        max_minutes: float | None = None,
        reward: float | None = None,
        fee: float | None = None,
        screen_out_pay: float | None = None,
    ) -> "pl.DataFrame":
        """Power, time and cost by prompts, raters per prompt and texts per rater. It needs no warehouse.

        The arguments override the settings of `[power]`.
        """
        flags = {
            "source": source,
            "effect": effect,
            "target": target,
            "prompts": [prompts] if isinstance(prompts, int) else prompts,
            "raters": [raters] if isinstance(raters, int) else raters,
            "texts_per_rater": [texts_per_rater]
            if isinstance(texts_per_rater, int | str)
            else texts_per_rater,
            "max_minutes": max_minutes,
            "reward": reward,
            "fee": fee,
            "screen_out_pay": screen_out_pay,
        }
        with self._context.overriding({f"power.{name}": value for name, value in flags.items()}):
            return steps.power.plan_study(self._context)

    def run(self) -> Path:
        """Do the model steps that the settings call for and the warehouse still lacks, then report."""
        return steps.run.run(self._context)

    def vectors(self, replace: bool = False) -> "pl.DataFrame":
        """Compute and store a style vector for each label of the corpus, unless they are up to date.

        Returns each layer's norm and split-half stability. `replace` allows texts that were steered with
        other vectors to be discarded, unless they were surveyed or rated.
        """
        need_models()
        steps.vectors.compute_vectors(self._context, replace)
        return self._context.query("from vector_summary order by vector_set, style, layer")

    def calibrate(self, replace: bool = False) -> "Calibration":
        """Find each intervention's layers and range of strengths, on prompts that the study does not use.

        The result has the `settings` to use, as TOML, and the `trials` behind them. Only vectors are stored,
        as by `vectors`, to which `replace` is passed.
        """
        need_models()
        return steps.calibrate.calibrate(self._context, replace)

    def generate(self, replace: bool = False) -> "pl.DataFrame":
        """Write the texts that the grid and its controls still lack, and return all texts.

        `replace` allows texts that no longer fit the settings to be discarded, unless they were surveyed
        or rated.
        """
        need_models()
        steps.generate.generate_grid(self._context, replace)
        return self._context.query(
            "from generations order by prompt, is_control, method, style, strength, stimulus"
        )

    def score(self) -> "pl.DataFrame":
        """Score the texts that lack scores, generated or ingested, and return all scores."""
        need_models()
        steps.score.score_texts(self._context)
        return self._context.query("from scores order by scorer, scale, stimulus")

    def steer(
        self, prompt: str, style: str, strength: float, intervention: str | None = None, **generation: Any
    ) -> str:
        """Answer one prompt with one stored vector. Nothing is stored.

        Further arguments override [generation] for this call, as in `max_new_tokens=60` or `layers=[12]`.
        """
        need_models()
        return steps.generate.steer_prompt(self._context, prompt, style, strength, intervention, generation)

    def vector(self, style: str, intervention: str | None = None) -> "StyleVector":
        """One stored vector, at every layer. In a study with several interventions, name one."""
        need_models()
        return steps.generate.stored_vector(self._context, style, intervention)

    def steering(
        self, model: Any, style: str, strength: float, intervention: str | None = None
    ) -> AbstractContextManager[None]:
        """Steer your own transformers model inside a `with` block, at the study's layers.

        >>> with study.steering(model, "joy", 0.2):
        ...     model.generate(**inputs)
        """
        grid = steps.shared.interventions.vector_treatment(self.settings, intervention).grid
        return self.vector(style, intervention).apply(
            model, strength, grid.chosen_layers, positions=grid.positions
        )

    def judge(
        self,
        models: Names | None = None,
        methods: str | Sequence[str] | None = None,
        saes: Names | None = None,
        replace: bool = False,
    ) -> None:
        """Have models judge the triplets under each method, then analyse. It goes on where it stopped.

        Args:
            models: Hub ids or folders. Models judged earlier stay in the study.
            methods: Some of `prompt`, `in_context`, `task_vector`, `diffmean` and `sae`.
            saes: One model's SAEs, as folders or as `owner/repository/folder` on the hub.
            replace: Discard stored judgments that were made under other settings, where it would else refuse.
        """
        need_models()
        steps.judge.judge(self._context, models, methods, saes, replace)
        self.analyze()

    def is_triplet_study(self) -> bool:
        """Whether the study is about triplets: it has no texts, and has items or is set up to judge them."""
        return self._context.kind is TRIPLETS

    def triplet_items(self) -> "pl.DataFrame":
        """The items and their dimensions: the settings' table, else those ingested, else our round things."""
        return steps.triplets.design.triplet_items(self._context)

    def triplet_design(self) -> "pl.DataFrame":
        """The test, selection and example triplets, which are also stored as `triplet_splits`."""
        return steps.triplets.design.triplet_design(self._context)

    def survey(
        self,
        format: Literal["limesurvey", "jspsych"] | None = None,
        out: PathLike | None = None,
        url: str | None = None,
        endpoint: str | None = None,
    ) -> Path:
        """Export the study's texts, or its triplets, as a survey, and store its slot map and its plan.

        Args:
            format: A file for LimeSurvey, or a jsPsych folder.
            out: The folder to write to. By default `survey` beside the warehouse.
            url: Where the survey will be online, for the list of links.
            endpoint: Where a jsPsych survey outside JATOS posts its answers.

        Returns:
            The file to import, or the folder to upload.
        """
        with self._context.overriding(
            {"survey.format": format, "survey.url": url, "survey.endpoint": endpoint}
        ):
            return steps.survey.export_survey(self._context, Path(out or self.folder / "survey"), format)

    def serve(
        self,
        host: str = "127.0.0.1",
        port: int = 8000,
        scales: Sequence[str] | str | None = None,
        raters: int | None = None,
        texts_per_rater: int | None = None,
        url: str | None = None,
        task: Literal["ratings", "preferences"] | None = None,
    ) -> None:
        """Host the survey until interrupted. `ingest`, `analyze` and `report` collect its answers.

        Args:
            host: The address to listen on. By default only this computer can connect.
            port: The port, or 0 for any that is free.
            scales: What the texts are rated on, as `scales` in `[survey]`.
            raters: Included raters wanted per text, as `raters_per_prompt` in `[survey]`.
            texts_per_rater: The most texts that one person gets. By default all those of one prompt.
            url: The survey's public address behind your HTTPS proxy, for the link to give Prolific.
            task: Whether people rate each text or choose between two, as `task` in `[survey]`.
        """
        self._context.collect()  # The new survey must fit the answers so far.
        flags = {"survey.scales": _names(scales), "survey.raters_per_prompt": raters, "survey.url": url}
        with self._context.overriding(
            {**flags, "survey.texts_per_rater": texts_per_rater, "survey.task": task}
        ):
            steps.serve.serve(self._context, host, port, texts_per_rater is not None)

    @_staying_open
    def links(self, url: str | None = None, out: PathLike | None = None) -> "pl.DataFrame":
        """The cells that still need raters, each with its link. Also writes them to `links.csv`."""
        with self._context.overriding({"survey.url": url}):
            return steps.links.list_links(self._context, Path(out or self.folder / "survey"))

    def simulate(self, out: PathLike | None = None, raters: int | None = None, seed: int = 0) -> Path:
        """Rehearse the current survey: write the platform's and Prolific's exports for made-up people.

        Args:
            out: The folder to write to. By default `rehearsal` beside the warehouse.
            raters: Careful raters per prompt. By default as many as the survey wants.
            seed: The same seed gives the same people.

        Returns:
            A copy of the warehouse, without people, into which to ingest the CSV and JSONL files beside it.
        """
        return steps.simulate.simulate(self._context, Path(out or self.folder / "rehearsal"), raters, seed)

    @_staying_open
    def ingest(
        self,
        *files: "PathLike | pl.DataFrame | pd.DataFrame",
        rater: str | None = None,
        stimulus: str | None = None,
        prompt: str | None = None,
        factors: Sequence[str] | str | None = None,
        scale: str | None = None,
        rating: str | None = None,
        scales: Sequence[str] | str | None = None,
        ignore: Sequence[str] | str | None = None,
        first: Sequence[str] | str | None = None,
        second: Sequence[str] | str | None = None,
        winner: Sequence[str] | str | None = None,
        outcomes: Sequence[str] | str | None = None,
        ranking: Sequence[str] | str | None = None,
        range: Bounds | None = None,
        ranges: Mapping[str, Bounds] | None = None,
        baseline: Mapping[str, str | float] | None = None,
        lower_is_better: Sequence[str] | str | None = None,
        higher_is_better: Sequence[str] | str | None = None,
        quality: Sequence[str] | str | None = None,
        stack: Sequence[str] | str = (),
        from_path: str = "",
        no_rater: bool = False,
        average_repeats: bool = False,
        scored: Sequence[str] | str | None = None,
        replace: bool = False,
        add: bool = False,
        remove: Sequence[PathLike] | PathLike = (),
        sheet: str | None = None,
        encoding: str | None = None,
        scorer: str | None = None,
        codebook: PathLike | None = None,
        source: str | None = None,
        dimension: str | None = None,
    ) -> None:
        """Load ratings, votes, exports, scores and triplets, then analyse. All files load, or none.

        A polars or pandas frame may stand for a file.

        The arguments are the flags of the `ingest` command. Those that name columns, ranges, directions,
        quality scales and the baseline are stored, so a later wave needs none.
        """
        flags = {
            "columns.rater": rater,
            "columns.stimulus": stimulus,
            "columns.prompt": prompt,
            "columns.scale": scale,
            "columns.rating": rating,
            "columns.factors": _names(factors),
            "columns.scales": _names(scales),
            "columns.ignore": _names(ignore),
            "columns.first": _names(first),
            "columns.second": _names(second),
            "columns.winner": _names(winner),
            "columns.outcomes": _names(outcomes),
            "columns.ranking": _names(ranking),
            "scales.range": range,
            "scales.ranges": ranges or None,
            "design.baseline": baseline,
            "design.lower_is_better": _names(lower_is_better),
            "design.higher_is_better": _names(higher_is_better),
            "design.quality_scales": _names(quality),
        }
        steps.ingest.ingest(
            self._context,
            [Path(file) if isinstance(file, str | os.PathLike) else file for file in files],
            sheet,
            encoding,
            flags,
            stack=(stack,) if isinstance(stack, str) else tuple(stack),
            from_path=from_path,
            no_rater=no_rater,
            average_repeats=average_repeats,
            scored=tuple(_names(scored) or ()),
            replace=replace,
            add=add,
            remove=tuple(map(str, [remove] if isinstance(remove, str | os.PathLike) else remove)),
            scorer=scorer,
            codebook=Path(codebook) if codebook else None,
            source=source,
            dimension=dimension,
        )
        self.analyze()

    @_staying_open
    def ledger(self, *ids: str) -> "pl.DataFrame":
        """Everyone on Prolific or in the survey, or just these people, with how the two records fit."""
        return steps.ledger.ledger(self._reads.analysed(), ids)

    @_staying_open
    def ledger_summary(self) -> str:
        """The ledger's counts, in words."""
        return steps.ledger.ledger_summary(self._reads.analysed())

    @_staying_open
    def decide(self, decision: Literal["include", "exclude", "clear"], *ids: str, reason: str = "") -> None:
        """Include or exclude people by hand, or clear such a decision. The report prints the reason."""
        self._context.collect()
        steps.decide.decide(self._context, decision, ids, reason)
        self.analyze()

    @_staying_open
    def pay(
        self, bonus: float | None = None, out: PathLike | None = None, relist: bool = False
    ) -> list[Path]:
        """Write the lists to paste into Prolific. Being excluded from the analysis makes no difference.

        Args:
            bonus: Pounds or dollars for each person who finished and is on no earlier bonus list.
            out: The folder to write to. By default `payments` beside the warehouse.
            relist: Discard the latest bonus list, which was not paid, and list its people again.

        Returns:
            The files written. They hold platform ids.
        """
        self._context.collect()
        return steps.pay.pay(self._context, Path(out or self.folder / "payments"), bonus, relist)

    def forget(self, *ids: str, simulated: bool = False, in_advance: bool = False) -> list[Path]:
        """Erase people from the warehouse's file, and keep later ingests from bringing them back.

        Args:
            ids: The people.
            simulated: Erase all simulated responses instead, to make way for real ones.
            in_advance: Accept participant ids that have not been ingested yet.

        Returns:
            The reports, exports and payment lists made earlier, which still hold the erased data.
        """
        return steps.forget.forget(self._context, ids, simulated, in_advance)

    def analyze(self, full: bool = False) -> None:
        """Bring the result tables up to date. `full` adds the robustness checks."""
        self._context.collect()
        steps.analyze.analyze(self._context, full)

    @_staying_open
    def report(self, out: PathLike | None = None) -> Path:
        """Write the report as one HTML file, by default reports/report.html beside the warehouse."""
        return steps.report.write_report(self._context, out)

    def prepare_report(self, out: PathLike | None = None) -> Path:
        """Check where a report would go, and start on its chart library, which overlaps with other work."""
        return steps.report.prepare_report(self._context, out)

    @_staying_open
    def build_report(self) -> "Report":
        """The report in memory, with its `findings`, `figures` and `tables`. A notebook shows it whole."""
        return steps.report.build_report(self._reads.analysed())

    def export(
        self, what: Literal["package", "manuscript", "vectors"] = "package", out: PathLike | None = None
    ) -> Path:
        """Write a folder, by default exports/WHAT beside the warehouse.

        `package` is de-identified data to share, `manuscript` the methods, results and tables in Markdown
        and LaTeX, and `vectors` the style vectors as safetensors and GGUF.
        """
        self._context.collect()
        return steps.export.export(
            self._context, what, Path(out).expanduser() if out else self.folder / "exports" / what
        )

    @_staying_open
    def sql(self, query: str, *parameters: Any, write_files: bool = False) -> "pl.DataFrame":
        """Run a read-only query. Each `?` in it takes a parameter. `write_files` allows `copy ... to`."""
        return self._reads.sql(query, parameters, write_files)

    @_staying_open
    def table(self, name: str) -> "pl.DataFrame":
        """A relation by name. A result table is brought up to date first."""
        return self._reads.table(name)

    def raters(self) -> "pl.DataFrame":
        """Everyone, with whether they are included and why not."""
        return self.table("raters")

    def exclusion_flow(self) -> "pl.DataFrame":
        """How many people each rule excludes, in order."""
        return self.table("exclusion_flow")

    def descriptives(self) -> "pl.DataFrame":
        """The number, mean and SD of the ratings in each condition."""
        return self.table("descriptives")

    def win_rates(self) -> "pl.DataFrame":
        """Each condition's wins, ties and losses against each opponent, in a preference study."""
        return self.table("win_rates")

    def preference_biases(self) -> "pl.DataFrame":
        """How much the votes favour the first text, and the longer one."""
        return self.table("preference_biases")

    def preference_agreement(self) -> "pl.DataFrame":
        """How often two votes on the same texts agree, among raters and between sources."""
        return self.table("preference_agreement")

    def effects(self) -> "pl.DataFrame":
        """Each condition against unsteered text. Conclusions rest on the `primary` family."""
        return self.table("effects")

    def score_effects(self) -> "pl.DataFrame":
        """The same contrasts on each scorer's automatic scores."""
        return self.table("score_effects")

    def leaderboard(self) -> "pl.DataFrame":
        """Each condition's adjusted mean, interval and rank range, best first."""
        return self.table("leaderboard")

    def marginal_means(self) -> "pl.DataFrame":
        """The same for the levels of each factor, where there are several factors and no strengths."""
        return self.table("marginal_means")

    def effect_models(self) -> "pl.DataFrame":
        """The test behind each scale's effects, and the formula of its mixed model."""
        return self.table("effect_models")

    def variance_components(self) -> "pl.DataFrame":
        """How much of each scale's variance is due to prompts, texts, raters and the rest."""
        return self.table("variance_components")

    def anova(self) -> "pl.DataFrame":
        """The ANOVA of each scale, by rater and by prompt."""
        return self.table("anova")

    def feature_correlations(self) -> "pl.DataFrame":
        """Each text feature's correlation with text quality, as people and the judge see it."""
        return self.table("feature_correlations")

    def analysis_notes(self) -> "pl.DataFrame":
        """What did not apply or was left out, and why."""
        return self.table("analysis_notes")

    def agreement(self) -> "pl.DataFrame":
        """Each scale's reliability over all its texts: intraclass correlations, alpha and kappa."""
        return self.table("agreement")

    def icc(self) -> "pl.DataFrame":
        """Each scale's intraclass correlations, averaged over blocks."""
        return self.table("icc")

    def icc_blocks(self) -> "pl.DataFrame":
        """The intraclass correlations within each prompt and style."""
        return self.table("icc_blocks")

    def alignment(self) -> "pl.DataFrame":
        """The correlations of automatic scores with people's ratings."""
        return self.table("alignment")

    def scorer_comparisons(self) -> "pl.DataFrame":
        """Whether one scorer follows people's ratings more closely than another."""
        return self.table("scorer_comparisons")

    def rates(self) -> "pl.DataFrame":
        """The share of yes in each condition, on each yes/no scale."""
        return self.table("rates")

    def rank_effects(self) -> "pl.DataFrame":
        """The effects on the ranks of short Likert scales. Runs the full analysis if need be."""
        return self._reads.table("rank_effects", full=True)

    def intervention_comparisons(self) -> "pl.DataFrame":
        """Each pair of interventions, each at its best strength that keeps quality."""
        return self.table("intervention_comparisons")

    def recommendations(self) -> "pl.DataFrame":
        """Each style's best strength, null where none is supported, with the reason."""
        return self.table("recommendations")

    def tradeoffs(self) -> "pl.DataFrame":
        """The gain and the change in quality at each strength."""
        return self.table("tradeoffs")

    def trends(self) -> "pl.DataFrame":
        """The linear trend of each style's ratings, or else its scores, over strength."""
        return self.table("trends")

    def spillover(self) -> "pl.DataFrame":
        """How steering towards each style moves the other styles' scales."""
        return self.table("spillover")

    def damage(self) -> "pl.DataFrame":
        """Each steered condition's loss on each measure of damage, and whether its text is ruined."""
        return self.table("damage")

    def control_comparisons(self) -> "pl.DataFrame":
        """The style vectors against the prompt and random-vector controls."""
        return self.table("control_comparisons")

    def moderators(self) -> "pl.DataFrame":
        """How the gains differ between groups of raters."""
        return self.table("moderators")

    def fatigue(self) -> "pl.DataFrame":
        """How ratings drift over the order shown."""
        return self.table("fatigue")

    def stand_in(self) -> "pl.DataFrame":
        """Each scorer's agreement with people, against the ceiling that their reliability sets."""
        return self.table("stand_in")

    def powered_effects(self) -> "pl.DataFrame":
        """Prediction-powered effects, where people rated a random part of the scored prompts."""
        return self.table("powered_effects")

    def robustness(self) -> "pl.DataFrame":
        """How many conclusions each variant of the analysis changes. Runs the full analysis if need be."""
        return self._reads.table("robustness", full=True)

    def robustness_changes(self) -> "pl.DataFrame":
        """Which conclusions change, and to what. Runs the full analysis if need be."""
        return self._reads.table("robustness_changes", full=True)

    def embeddings(self) -> "pl.DataFrame":
        """Each item's coordinates, for every source and dimension."""
        return self.table("embeddings")

    def embedding_fits(self) -> "pl.DataFrame":
        """Each fitted embedding's loss and held-out accuracy."""
        return self.table("embedding_fits")

    def triplet_accuracy(self) -> "pl.DataFrame":
        """Each source's accuracy against each ground truth."""
        return self.table("triplet_accuracy")

    def procrustes(self) -> "pl.DataFrame":
        """The squared Procrustes correlation of every pair of embeddings."""
        return self.table("procrustes")

    @cached_property
    def _reads(self) -> "steps.read.Reads":
        return steps.read.Reads(self._context)


def _names(names: Sequence[str] | str | None) -> list[str] | None:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return None if names is None else list(names)
