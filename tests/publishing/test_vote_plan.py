import pytest

from humaneval_steer import Study, UserError
from humaneval_steer.stats.preferences.power import vote_components
from humaneval_steer.stats.preferences.synthetic import simulate_votes


def test_a_preference_study_s_plan_is_stored_reported_and_shared(tmp_path, capsys, undrawn):
    votes = simulate_votes([0, 0.3, 0.6], 600, 20, 12, seed=0)
    study = Study(tmp_path / "study.duckdb", power={"currency": "USD", "reward": 5, "screen_out_pay": 0})
    study.ingest(votes)
    capsys.readouterr()
    designs = study.power(prompts=[20, 400], raters=[3, 5])
    verdict = next(line for line in capsys.readouterr().err.splitlines() if "cheapest design" in line)

    best = designs.filter("is_cheapest").row(0, named=True)
    assert f"400 prompts (1,200 pairs of texts) with {best['raters_per_prompt']} raters" in verdict
    assert f"costs USD {best['cost']:,.2f}." in verdict
    stored = study.sql("select power, cost from power order by n_prompts, raters_per_prompt")
    assert stored.rows() == designs["power", "cost"].rows()
    sd_prompt = study.table("power_components")["sd_prompt"].item()
    assert sd_prompt**2 == pytest.approx(vote_components(votes).prompt)
    page = (study.export() / "report.html").read_text(encoding="utf-8")
    assert verdict in page
    assert "a pilot of 20 prompts and 12 raters" in page


@pytest.mark.parametrize("pay", [{"reward": 900}, {"screen_out_pay": 100}])
def test_no_default_pay_in_pounds_passes_for_another_currency(tmp_path, pay):
    with pytest.raises(UserError, match="give `reward` and `screen_out_pay` in JPY"):
        Study(tmp_path / "study.duckdb", power={"currency": "JPY", **pay}).power()
