import itertools

import pytest

from humaneval_steer.errors import UserError


def write(path, raters):
    rows = [
        f"{rater},p{prompt},{a},{b},{'model_a' if (prompt + len(rater)) % 3 else 'model_b'}"
        for rater in raters
        for prompt in range(3)
        for a, b in itertools.combinations("xyz", 2)
    ]
    path.write_text("\n".join(["rater,prompt,model_a,model_b,winner", *rows]))
    return path


def counts(study):
    tables = ("stored_votes", "stored_attempts", "stored_identities", "stored_stimuli")
    return [study.sql(f"select count(*) from {name}").item() for name in tables]


def test_a_file_of_votes_is_taken_out_with_its_voters(study, load, tmp_path):
    first, second = write(tmp_path / "a.csv", ["al", "bob"]), write(tmp_path / "b.csv", ["cleo", "diana"])
    load(first, second)
    load(remove=[str(first)])
    assert counts(study) == [18, 2, 2, 9]
    load(remove=["b.csv"])
    assert counts(study) == [0, 0, 0, 0]


def test_votes_that_another_file_gave_too_are_not_lost(study, load, tmp_path):
    second = write(tmp_path / "b.csv", ["bob", "cleo"])
    load(write(tmp_path / "a.csv", ["al", "bob"]), second)
    with pytest.raises(UserError, match=r"shares votes with b\.csv"):
        load(remove=["a.csv"])
    assert counts(study)[0] == 27
    load(second, remove=["a.csv", "b.csv"])
    assert counts(study)[:2] == [18, 2]


def judged(path, raters):
    trios = list(itertools.permutations(["cat", "dog", "cup"]))
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        "\n".join(["rater,anchor,chosen,other", *(",".join([r, *t]) for r in raters for t in trios)])
    )
    return path


def held(study, *tables):
    return list(
        study.sql("select " + ", ".join(f"(select count(*) from stored_{t}) as {t}" for t in tables)).row(0)
    )


def test_a_triplet_file_is_taken_out_even_once_it_is_deleted(study, load, tmp_path):
    first = judged(tmp_path / "a.csv", ["al", "bob"])
    load(first)
    load(second := judged(tmp_path / "b.csv", ["bob"]), dimension="size")
    first.unlink()
    load(remove=[str(first)])
    assert held(study, "trials", "attempts", "identities") == [6, 1, 1]
    load(remove=[str(second)])
    assert held(study, "trials", "attempts", "identities") == [0, 0, 0]


def test_triplet_files_that_share_trials_or_a_command_go_together(study, load, tmp_path):
    files = [judged(tmp_path / "wave" / f"{name}.csv", [name]) for name in ("al", "bob")]
    load(*files)
    load(later := judged(tmp_path / "later.csv", ["bob", "cleo"]))
    with pytest.raises(UserError, match="only some of the 2 files of judgments"):
        load(remove=[str(files[0])])
    with pytest.raises(UserError, match="shares judgments with"):
        load(remove=[str(tmp_path / "wave")])
    load(files[0], remove=[str(tmp_path / "wave"), str(later)])
    assert held(study, "trials", "attempts") == [6, 1]
    assert "al.csv" not in str(study.sql("select file, details from stored_steps").rows())


def test_an_embedding_is_taken_out(study, load, tmp_path):
    (path := tmp_path / "e.csv").write_text("item,dim_0,dim_1\ncat,0.5,1\ndog,1.5,2\ncup,2.5,7")
    load(path, judged(tmp_path / "a.csv", ["al"]))
    load(remove=[str(path)])
    assert held(study, "coordinates", "trials") == [0, 6]


def test_a_prolific_export_is_taken_out_with_its_later_versions(study, load, tmp_path):
    def export(name, *rows):
        header = "Submission id,Participant id,Status,Started at,Time taken,Completion code,Age"
        lines = [f"s{who},{who},{status},,60,C,30" for who, status in rows]
        (tmp_path / name).write_text("\n".join([header, *lines]))
        return tmp_path / name

    load(judged(tmp_path / "a.csv", ["al", "bob"]), export("right.csv", ("bob", "APPROVED")))
    load(export("wrong.csv", ("al", "AWAITING REVIEW"), ("zed", "APPROVED")))
    load(export("newer.csv", ("al", "REJECTED")))
    assert study.sql("select count(*) from raters where reason = 'rejected'").item() == 1
    with pytest.raises(UserError, match=r"shares submissions with wrong\.csv"):
        load(remove=["newer.csv"])
    load(remove=["newer.csv", "wrong.csv"])
    assert held(study, "submissions", "studies", "demographics", "identities", "trials") == [1, 1, 1, 3, 12]
    assert study.sql("select is_included from raters")["is_included"].to_list() == [True, True]


@pytest.mark.parametrize("order", [1, -1])
def test_a_withdrawal_in_the_ratings_holds_again_without_prolifics_export(study, load, tmp_path, order):
    statuses = {"al": "RETURNED", "bob": "APPROVED"}
    rows = [f"{who},{system},{ord(system) % 5},{statuses[who]}" for who in statuses for system in "xy"]
    (ratings := tmp_path / "ratings.csv").write_text("\n".join(["rater,system,fluency,status", *rows]))
    (export := tmp_path / "export.csv").write_text(
        "Submission id,Participant id,Status,Started at,Time taken,Completion code\ns1,al,APPROVED,,60,C"
    )
    for path in [ratings, export][::order]:
        load(path)
    reasons = "select list(reason order by reason) from raters"
    assert study.sql(reasons).item().to_list() == [None, None]
    load(remove=[str(export)])
    assert study.sql(reasons).item().to_list() == ["withdrawn", None]


def exported(path, raters):
    header = "Submission id,Participant id,Status,Started at,Time taken,Completion code"
    path.write_text("\n".join([header, *(f"s{who},{who},RETURNED,,60,C" for who in raters)]))
    return path


@pytest.mark.parametrize(
    ("make", "table", "n_rows"), [(write, "votes", 9), (judged, "trials", 6), (exported, "submissions", 1)]
)
def test_a_file_that_added_nothing_keeps_its_rows_all_the_same(study, load, tmp_path, make, table, n_rows):
    load(whole := make(tmp_path / "whole.csv", ["al", "bob"]))
    load(part := make(tmp_path / "part.csv", ["bob"]))
    with pytest.raises(UserError, match="names a file that shares"):
        load(remove=[str(whole)])
    load(part, remove=[str(whole), str(part)])
    assert held(study, table) == [n_rows]
    load(remove=[str(part)])
    assert held(study, table) == [0]
