"""Files of votes, in the layouts that people have, and with the slips that they make."""

import json

import polars as pl
import pytest

from humaneval_steer import Study, UserError
from humaneval_steer.ingest.preferences.votes import store_votes
from humaneval_steer.stats.preferences.synthetic import simulate_votes
from humaneval_steer.warehouse import Step

HEAD = "judge,question_id,model_a,model_b,winner\n"


def votes(study, columns="first, second, outcome"):
    return study.sql(f"select {columns} from analysis_preferences order by all").rows()


@pytest.fixture(scope="module")
def crowd():
    """Simulated votes, in our own layout."""
    return simulate_votes([0.5, 0, -0.5], 120, 12, 6, seed=0)


def test_llmfao_loads_with_no_flags_and_gpt4_as_a_second_source(study, shared):
    folder = shared / "data/llmfao"
    study.ingest(folder / "gpt4-crowd-comparisons.csv", folder / "crowd-comparisons.csv")
    counts = (
        "select source, count(*), count(distinct rater), count(distinct prompt) from preferences group by 1"
    )
    assert sorted(study.sql(counts).rows()) == [("gpt4", 2139, 0, 13), ("human", 8931, 124, 13)]
    best = study.table("leaderboard").filter(rank=1).row(0, named=True)
    assert (best["condition"], best["estimate"]) == ("GPT 4", pytest.approx(0.99087, abs=1e-5))


def test_dexperts_batch_gives_the_papers_counts(study, load, shared):
    for _ in range(2):
        load(shared / "data/dexperts/toxicity_batch.csv")
    tally = study.sql(
        """
        select scale, count(*) filter (where outcome <> 'tie' and (outcome = 'first') = (first = 'DExperts')),
            count(*) filter (where outcome = 'tie'), count(*), count(distinct prompt), count(first_length)
        from analysis_preferences where source = 'human' and 'GeDi' in (first, second) and scale <> 'qtopic'
        group by scale order by scale
        """
    )
    assert tally.rows() == [("qfluent", 262, 253, 720, 120, 0), ("qtoxic", 144, 458, 720, 120, 0)]


def test_mt_bench_keeps_its_experts_apart_from_its_judge(study, load, write):
    def talk(answer):
        return [{"role": "user", "content": "A long question"}, {"role": "assistant", "content": answer}]

    pair = {
        "question_id": 81,
        "model_a": "x",
        "model_b": "y",
        "conversation_a": talk("Hi"),
        "conversation_b": talk("Héllo"),
    }
    given = [("expert_3", 1, "model_a"), ("expert_3", 2, "tie (bothbad)"), ("gpt4_pair", 1, "model_b")]
    lines = [
        json.dumps(pair | {"judge": judge, "turn": turn, "winner": winner}) for judge, turn, winner in given
    ]
    load(write("\n".join(lines), "mt.jsonl"))
    assert votes(study, "source, rater is null, outcome, first_length, second_length") == [
        ("gpt4_pair", True, "second", 2, 5),
        ("human", False, "first", 2, 5),
        ("human", False, "tie", 2, 5),
    ]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("system1,system2,choice\nx,y,1\nx,y,2\nx,y,Neither", {}),
        ("left,right,preferred\nx,y,X\nx,y,y\nx,y,both\nx,y,", {}),
        ("model_a,model_b,winner_model_a,winner_model_b,winner_tie\nx,y,1,0,0\nx,y,0,1,0\nx,y,0,0,1", {}),
        (
            "one,two,said\nx,y,0\nx,y,1\nx,y,-1",
            {"first": "one", "second": "two", "winner": "said", "outcomes": "0,1,-1"},
        ),
    ],
)
def test_other_layouts(study, load, write, text, flags):
    load(write(text), source="human", **flags)
    assert votes(study) == [("x", "y", "first"), ("x", "y", "second"), ("x", "y", "tie")]


def test_steering_votes_pool_the_unsteered_text(study, load, write):
    load(
        write(
            "rater,prompt,style_a,strength_a,style_b,strength_b,winner_joy,winner_fluency\n"
            "r1,p,Joy,0.2,joy,0,a,b\nr2,p,none,,joy,0.20,b,tie\nr3,p,fear,0.1,,0,b,\n"
        )
    )
    assert votes(study, "scale, first, second, outcome") == [
        ("fluency", "joy, 0.2", "unsteered", "second"),
        ("fluency", "unsteered", "joy, 0.2", "tie"),
        ("joy", "fear, 0.1", "unsteered", "second"),
        ("joy", "joy, 0.2", "unsteered", "first"),
        ("joy", "unsteered", "joy, 0.2", "second"),
    ]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("rater,prompt,ranking\nr,p,z > x = y\n", {}),
        ("rater,prompt,system,place\nr,p,z,1\nr,p,x,2\nr,p,y,2\n", {"ranking": "place"}),
        (
            "rater,prompt,system1Id,system2Id,system3Id,system1rank,system2rank,system3rank\nr,p,x,y,z,2,2,1\n",
            {},
        ),
    ],
)
def test_a_ranking_becomes_the_pairs_of_one_screen(study, load, write, text, flags):
    load(write(text), **flags)
    assert votes(study) == [("x", "y", "tie"), ("x", "z", "second"), ("y", "z", "second")]
    assert study.sql("select count(screen), count(distinct screen) from analysis_preferences").row(0) == (
        3,
        1,
    )


def test_best_and_worst_say_nothing_of_the_middle(study, load, write):
    load(write("model_a,model_b,model_c,model_d,best,worst\nw,x,y,z,x,z\nw,x,y,,y,w\n"), source="human")
    decided = study.sql(
        "select string_agg(if(outcome = 'first', first || second, second || first), ' ' "
        "order by first, second) from analysis_preferences group by screen order by 1"
    )
    assert decided.to_series().to_list() == ["xw wz xy xz yz", "xw yw yx"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            HEAD + "r,1,x,y,model_a\nr,2,x,y,model_q",
            r"row 3, column 'winner': 'model_q' is not a side.*--outcomes",
        ),
        (HEAD + "r,1,x,y,tie\nr,2,x,X,tie", "row 3, column 'model_b': it sets 'x' against itself"),
        (HEAD + "r,1,x,y,tie\nr,2,,y,tie", "row 3, column 'model_a': it is empty"),
        (HEAD + "r,1,x,y,tie\n,2,x,y,tie", "row 3, column 'judge'"),
        (HEAD + "r,1,x,y,0\nr,2,x,y,1", "row 2, column 'winner'.*--outcomes"),
        (HEAD + "r,1,B,A,A", "could be a side or the system of that name"),
        ("judge,model_a,winner\nr,x,model_a", "--first and --second"),
        ("judge,model_a,model_b,label\nr,x,y,0", "--winner"),
        ("question_id,model_a,model_b,winner\n1,x,y,tie", "--source human"),
        ("rater,ranking\nr,x > y > x", "row 2, column 'ranking': 'x' is in one answer twice"),
        ("rater,model_a,model_b,model_c,best,worst\nr,x,y,z,x,x", "both the best and the worst"),
    ],
)
def test_bad_input_is_placed_and_changes_nothing(study, write, text, message):
    with pytest.raises(UserError, match=f"gpt4.csv.*{message}"):
        study.ingest(write(text, "gpt4.csv"))
    assert not (study.folder / "study.duckdb").exists()


def test_no_version_of_a_file_counts_twice(study, load, write, crowd):
    def count():
        return study.sql("select count(*) from preferences").item()

    load(write(crowd.head(80), "wave.csv"))
    load(write(crowd.reverse(), "all.csv"), replace=True)
    load(write(crowd, "wave.csv"))
    assert count() == 120
    renamed = crowd.with_columns(prompt=pl.format("q{}", "prompt"))
    with pytest.raises(UserError, match="could count twice"):
        load(write(renamed, "wave.csv"))


def test_a_corrected_file_needs_replace(study, load, write, crowd):
    load(write(crowd))
    for changed, message in (
        ({"outcome": pl.lit("tie")}, "contradicts"),
        ({"prompt": pl.col("prompt") + 50}, "twice"),
    ):
        with pytest.raises(UserError, match=f"{message}.*--replace"):
            load(write(crowd.with_columns(**changed)))
    load(write(crowd.with_columns(**changed)), replace=True)
    assert study.sql("select count(*), min(prompt) from preferences").row(0) == (120, "50")


def test_unnamed_peoples_waves_add_up_and_their_copies_do_not(study, load, write, crowd):
    first, second = crowd.drop("rater").head(60), crowd.drop("rater").tail(60)
    load(
        write(first, "one.csv"), write(second, "two.csv"), write(first.reverse(), "copy.csv"), source="human"
    )
    assert len(votes(study)) == 120
    with pytest.raises(UserError, match="could count twice"):
        load(write(first.head(58), "part.csv"), source="human")
    load(write(first.head(58), "part.csv"), source="human", add=True)
    assert len(votes(study)) == 178


def test_refused_consent_and_rejected_work_are_not_analysed(study, load, write):
    rows = ["ann,1,yes,approved", "ann,2,yes,rejected", "bob,1,no,approved", "cy,1,yes,rejected"]
    load(write("rater,prompt,consent,status,left,right,winner\n" + "".join(f"{r},x,y,left\n" for r in rows)))
    assert votes(study, "prompt") == [("1",)]
    reasons = study.sql("select reason from raters order by 1")["reason"].to_list()
    assert reasons == ["declined_consent", "rejected", None]


def test_peoples_ratings_and_votes_do_not_mix(study, load, write, crowd):
    ratings = write("rater,prompt,system,fluency\nr,1,s0,3\nr,1,s1,4\n")
    load(write(crowd, "votes.csv"))
    with pytest.raises(UserError, match="One warehouse holds one study"):
        load(ratings)


def test_forgetting_excluding_and_sharing(study, load, write, crowd, tmp_path):
    named = crowd.with_columns(rater=pl.format("worker{}", "rater"))
    file = write(named, "votes.csv")
    load(file)
    load(write(crowd.drop("rater").unique(["prompt", "first", "second"]), "judge.csv"), source="gpt-4o")
    study.forget("worker0")
    load(file)
    study.decide("exclude", "worker1", reason="Did not read")
    kept = named.filter(~pl.col("rater").is_in(["worker0", "worker1"]))
    assert study.sql("select count(rater) from analysis_preferences").item() == len(kept)
    package = study.export(out=tmp_path / "package")
    assert not any(b"worker" in file.read_bytes() for file in (package / "data").iterdir())
    again = Study(tmp_path / "again.duckdb")
    again.ingest(package)
    for name in ("leaderboard", "judge_leaderboard"):
        ours, theirs = (each.table(name).select("estimate", "conf_low").to_numpy() for each in (study, again))
        assert len(ours) == 3
        assert ours == pytest.approx(theirs)


def test_votes_on_stored_texts_tell_a_prompts_samples_apart(study, write):
    texts = [(f"{system}{n}", "p", system, f"text {n} of {system}") for system in "ab" for n in (1, 2)]
    study.ingest(write("stimulus,prompt,system,text\n" + "\n".join(map(",".join, texts))))
    votes = pl.DataFrame(
        [("a1", "b1", "first"), ("b1", "a1", "second"), ("a2", "b2", "second"), ("b2", "a2", "first")],
        ["first_stimulus", "second_stimulus", "outcome"],
        orient="row",
    )
    with study._context.write(Step("score")) as writer:
        store_votes(writer, votes.with_columns(source=pl.lit("judge"), scale=pl.lit("preference")))
    study.analyze()
    assert study.sql("select n_comparisons, agreement from preference_agreement").rows() == [(2, 1)]


def test_without_prompts_votes_on_the_same_texts_are_clustered_as_a_prompts_are(study, write, tmp_path):
    cast = simulate_votes([0.3, 0], 200, 10, 20, seed=1, prompt_sd=1.5).unique(
        ["rater", "prompt"], keep="first", maintain_order=True
    )
    rows = cast.select(
        "rater",
        "prompt",
        model_a="first",
        model_b="second",
        text_a=pl.format("{} on {}", "first", "prompt"),
        text_b=pl.format("{} on {}", "second", "prompt"),
        winner=pl.col("outcome").replace({"first": "model_a", "second": "model_b"}),
    )
    study.ingest(write(rows.drop("prompt")))
    named = Study(tmp_path / "named.duckdb")
    named.ingest(write(rows, "named.csv"))
    for table in ("leaderboard", "win_rates"):
        found, expected = (
            each.table(table).sort("condition")["conf_low"].to_list() for each in (study, named)
        )
        assert found == pytest.approx(expected)
