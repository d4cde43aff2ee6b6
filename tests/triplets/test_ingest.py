import json
import shutil

import numpy as np
import polars as pl
import pytest

from humaneval_steer import Study
from humaneval_steer.errors import UserError
from tests.shortcuts import empty_warehouse  # noqa: F401

ROWS = [
    ("p1", "cat", "dog", "cup", "dog"),
    ("p1", "cup", "cat", "mug", "mug"),
    ("p2", "dog", "mug", "cat", "cat"),
]
EXPECTED = [("cat", "dog", "cup", 1.5), ("cup", "mug", "cat", 1.5), ("dog", "cat", "mug", 1.5)]
SHOWN = pl.DataFrame(ROWS, schema=["rater", "anchor", "left", "right", "chosen"], orient="row")
IS_LEFT = pl.col("chosen") == pl.col("left")
OTHER = pl.when(IS_LEFT).then("right").otherwise("left")
NEXT = SHOWN.rename({"anchor": "Center", "left": "Left", "right": "Right", "chosen": "Answer"})

FORMATS = {
    "tidy": SHOWN.select("rater", "anchor", "chosen", other=OTHER, seconds=1.5),
    "sides": SHOWN.with_columns(
        chosen=pl.when(IS_LEFT).then(pl.lit("Left")).otherwise(pl.lit("right")), rt=1500
    ),
    "next": NEXT.rename({"rater": "Participant ID"}).with_columns(pl.lit(1.5).alias("Response Time (s)")),
    "next in milliseconds": NEXT.with_columns(pl.lit(1500).alias("Response.Time..s.")),
    "triplettools": NEXT.rename({"rater": "worker_id"}).with_columns(head=0, winner=1, loser=2, rt=1500),
    "salmon": SHOWN.select(
        head=0,
        left=1,
        right=2,
        winner=1,
        puid="rater",
        response_time=1.5,
        head_html="anchor",
        left_html="left",
        right_html="right",
        winner_html="chosen",
    ),
    "jspsych": pl.concat(
        [
            pl.DataFrame(
                {"worker_id": "p1", "stimulus": "Welcome", "choices": '["Yes","No"]', "response": 0}
            ),
            SHOWN.select(
                worker_id="rater",
                stimulus=pl.format("img/{}.png", "anchor"),
                choices=pl.format('["img/{}.png","img/{}.png"]', "left", "right"),
                response=(~IS_LEFT).cast(pl.Int64),
                trial_category=pl.lit("random"),
                rt=1500,
            ),
        ],
        how="diagonal_relaxed",
    ),
}


@pytest.fixture
def study(empty_warehouse, tmp_path):  # noqa: F811
    return Study(shutil.copy(empty_warehouse, tmp_path / "study.duckdb"))


def judged(study):
    return study.sql("select anchor, chosen, other, seconds from triplets order by all").rows()


def count(study, relation="triplets"):
    return study.sql(f"select count(*) from {relation}").item()


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_judgments(study, load, write, name):
    load(write(FORMATS[name]), dimension="Kind", source="adults")
    assert judged(study) == EXPECTED
    assert study.sql("select distinct source, dimension from triplets").rows() == [("adults", "kind")]
    raters = set(study.sql("select rater from triplets")["rater"])
    assert len(raters) == 2
    assert not raters & {"p1", "p2"}


def test_odd_one_out_trials_give_two_named_triplets(study, load, write):
    load(write("item1,item2,item3,odd\n2,0,1,2\n0,2,1,2\n0,1,2,2\n"))
    load(write("index,item\n0,cat\n1,dog\n2,cup\n", "items.csv"))
    assert judged(study) == [("cat", "dog", "cup", None)] * 3 + [("dog", "cat", "cup", None)] * 3


def test_overlapping_exports_count_once_and_true_repeats_twice(study, load, write):
    tidy = FORMATS["tidy"]
    load(write(tidy.head(2), "early.csv"), write(tidy, "late.csv"))
    assert count(study) == 3
    load(write(pl.concat([tidy, tidy.head(1)])))
    assert count(study) == 4


def test_files_without_raters_add_up_unless_one_grew(study, load, write):
    tidy = FORMATS["tidy"].drop("rater")
    load(write(tidy.head(2)))
    load(write(tidy))
    assert count(study) == 3
    load(write(tidy.tail(2)))
    load(write(tidy.tail(2)))
    assert count(study) == 5


def test_replace_corrects_a_wrong_dimension(study, load, write):
    path = write(SHOWN)
    load(path)
    load(path, dimension="size", replace=True)
    assert study.sql("select dimension, count(*) from triplets group by all").rows() == [("size", 3)]


def test_case_does_not_split_an_item_unless_it_is_the_question(study, load, write):
    load(write(pl.concat([SHOWN, SHOWN.head(1).with_columns(anchor=pl.lit("Cat "))])))
    assert {row[0] for row in judged(study)} == {"cat", "cup", "dog"}
    load(write("anchor,left,right,chosen\nb,a,A,A\n"), source="letters")
    assert study.sql("select chosen, other from triplets where source = 'letters'").rows() == [("A", "a")]


def test_names_match_across_files_whatever_joins_their_words(study, load, write):
    load(
        write("item,size\ngolf ball,4\nping-pong ball,3\npea,1\n", "items.csv"),
        write("anchor,chosen,other\nimg/pea.png,img/Ping_Pong_Ball.png,img/golf_ball.png\n", "images.csv"),
        write("rater,anchor,chosen,other\np,pea,ping pong ball,golf-ball\n", "words.csv"),
    )
    assert judged(study) == [("pea", "ping-pong ball", "golf ball", None)] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("anchor,left,right,chosen\na,b,c,b\na,b,c,1\n", "row 3, column 'chosen': '1' is neither"),
        ("anchor,left,right,chosen\na,b,b,b\n", "both options are 'b'"),
        ("anchor,chosen,other\n,b,c\n", "row 2, column 'anchor': the cell is empty"),
        ("anchor,chosen,other,rt\na,b,c,-5\n", "negative response time"),
        ("anchor,chosen,other,condition\na,b,c,kind\na,c,b,size\n", "Rename it to `dimension`"),
        ("item1,item2,item3,odd\na,b,c,3\n", "not its position"),
        ("item,size\n" + "".join(f"i{n},{n}\n" for n in range(20)) + "I0,3\n", "comes twice"),
        ("item,size\ngolf ball,4\ngolf_ball,5\n" + "".join(f"i{n},{n}\n" for n in range(20)), "comes twice"),
        ("item,size\na,1\nb,2\nTotal,3\n", "row 4, column 'item': 'Total' looks like a summary"),
        ("anchor,left,right,answer,response\na,b,c,b,b\nb,a,c,a,c\n", "both name an option"),
        ('stimulus,choices,response\n,"[1,2]",0\n,"[2,3]",1\n', "column 'stimulus': the cell is empty"),
        ("item,size\na,1\nb,2\nc,big\n", "'big' is not a number"),
        ("item,dim1,dim2\na,0.5,\nb,0.1,0.2\n", "a coordinate is missing"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(study, load, write, text, message):
    before = study.warehouse.path.read_bytes()
    with pytest.raises(UserError, match=message):
        load(write(text))
    assert study.warehouse.path.read_bytes() == before


def test_catch_trials_and_response_times_exclude(study, write):
    def person(name, n_passed, rt):
        catches = [("a", "a", "b")] * n_passed + [("a", "b", "a")] * (5 - n_passed)
        return [(name, *row, rt) for row in [*catches, ("a", "b", "c")]]

    rows = person("good", 5, 4000) + person("just", 4, 4000) + person("lax", 3, 4000) + person("fast", 5, 700)
    path = write(pl.DataFrame(rows, schema=["rater", "anchor", "chosen", "other", "rt"], orient="row"))
    study.ingest(path)
    query = "select platform_id, reason from triplet_raters join stored_identities using (rater)"
    assert dict(study.sql(query).rows()) == {
        "good": None,
        "just": None,
        "lax": "failed_catch",
        "fast": "too_fast",
    }
    assert (count(study), count(study, "analysis_triplets")) == (4, 2)

    write("[triplets]\ncatch_share = 0.6\nspeed_share = 0.1\n", "study.toml")
    assert study.embedding_fits()["n_triplets"].item() == 4


def test_a_forgotten_person_stays_out(study, load, write):
    path = write(SHOWN)
    load(path)
    study.forget("p1")
    load(path)
    assert [row[:3] for row in judged(study)] == [("dog", "cat", "mug")]


def test_items_keep_their_dimensions_and_drop_labels(study, load, write):
    rows = [
        "Name;Kind;Size;Note",
        "pea;Plant;0,8;a",
        "ball;artifact;22;b",
        "lime;plant;5;c",
        "bead;artifact;;d",
    ]
    load(write("\n".join(rows)))
    items = study.triplet_items()
    assert items.columns == ["item", "kind", "size"]
    assert items["size"].to_list() == [22, None, 5, 0.8]
    assert items["kind"].n_unique() == 2


def test_judged_items_cannot_be_replaced(study, load, write):
    load(write("item,size\ncat,3\ndog,5\ncup,1\nmug,1\n", "items.csv"), write(SHOWN))
    with pytest.raises(UserError, match="3 items that the new table lacks"):
        load(write("item,size\ncat,1\ncar,5\n", "others.csv"))


def test_a_ready_made_embedding_is_kept_as_given_and_not_overwritten(study, write):
    points = np.random.default_rng(0).normal(size=(6, 2))
    frame = pl.DataFrame({"item": list("abcdef"), "x": points[:, 0], "y": points[:, 1]})
    study.ingest(write(frame), dimension="size")
    assert study.embeddings().sort("item")["coordinates"].to_list() == points.tolist()
    mirrored = write(frame.with_columns(pl.col("x", "y") * -2))
    with pytest.raises(UserError, match="already has another embedding"):
        study.ingest(mirrored, dimension="size")
    study.ingest(mirrored, dimension="size", source="model")
    assert study.table("triplet_alignment")["r2"].item() == pytest.approx(1)


def test_jspsych_json_without_ids_is_a_person_a_file(study, load, write):
    def trials(response):
        pairs = [("cat", ["dog", "cup"]), ("cup", ["cat", "mug"])]
        return json.dumps([{"stimulus": s, "choices": c, "response": response, "rt": 900} for s, c in pairs])

    load(write(trials(0), "one.json"), write(trials(1), "two.json"))
    assert study.sql("select n_trials from triplet_raters")["n_trials"].to_list() == [2, 2]


@pytest.mark.parametrize(
    "matrix",
    [
        "item,dim_0,dim_1,dim_2\na,0,0.5,1\nb,0.5,0,2\nc,1,2,0\n",
        "item,x1,x2,x3\na,0,0,0\nb,0.5,0,0\nc,1,2,0\n",
        "item,a,b,c\na,1,0.5,0.1\nb,0.5,1,0.2\nc,0.1,0.2,1\n",
    ],
)
def test_a_distance_matrix_is_not_coordinates(study, write, matrix):
    with pytest.raises(UserError, match="distances or similarities, and not coordinates"):
        study.ingest(write(matrix))
