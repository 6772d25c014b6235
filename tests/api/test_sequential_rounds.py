from tests.support.tasks import Task, answered, observations, point_fit


def test_an_archive_that_is_resent_as_it_grows_spends_one_try(api):
    task, verdicts = Task(api, test="sequential"), []
    for size in (10, 20, 30, 40):
        rows = observations(size)
        fits = {"champion": point_fit("v1", 2, rows), "challengers": [point_fit("v2", 1, rows)]}
        answer = task.play({"dataset": rows, **fits})
        assert answer["try"] == 1
        verdicts += answer["verdicts"]
    assert {each["level"] for each in verdicts} == {0.05}
    assert verdicts[-1]["evidence"]["paired"]["first_won"] <= 18
    answered(task.promote(verdicts[-1]), 201)
    assert task.champion == "v2"
