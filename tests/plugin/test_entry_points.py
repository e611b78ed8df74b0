"""Implementations that installed packages register."""

from helpers import Project


def test_the_listing_shows_names_and_targets_and_imports_nothing(project: Project):
    project.write("site/loud.py", "open('imported', 'w').close()")
    project.register("loud", noisy="loud:Scheduler")
    run = project.pytest("--batching-list")
    assert run.status == 0
    assert ["scheduler", "noisy", "loud:Scheduler"] in map(str.split, run.output.splitlines())
    assert not (project.path / "imported").exists()


def test_all_is_an_error_when_nothing_is_registered(project: Project):
    assert "pytest_batching.schedulers" in project.pytest("--batching-all").usage_error


def test_a_broken_entry_point_fails_alone(project: Project):
    project.schedulers(name="site/good.py")
    project.write("site/raises.py", "raise RuntimeError('no GPU')")
    project.register("good", works="good:Scheduler [extra]")
    project.register("bad", gone="gone:Scheduler", bare="good", raises="raises:Scheduler")
    run = project.gate("--batching-all", "-k", "flush-all or load")
    assert run.status == 1
    assert run.verdicts == {
        "bare": "fails",
        "gone": "fails",
        "raises": "fails",
        "works": "partial",
    }
    assert "no GPU" in run.implementations["raises"]["errors"][0]
    assert "gone:Scheduler" in run.implementations["gone"]["errors"][0]


def test_a_name_selects_one_entry_point_and_a_near_miss_gets_a_hint(project: Project):
    project.register("pkg", steady="mine:Scheduler", stale="mine:StaleTimer")
    run = project.gate("--batching-impl=steady", "-k", "flush-all")
    assert (run.status, list(run.verdicts)) == (0, ["steady"])
    assert "did you mean steady?" in project.pytest("--batching-impl=stedy").usage_error


def test_a_name_that_two_packages_chose_hides_neither(project: Project):
    project.register("one", default="mine:Scheduler")
    project.register("two", default="mine:StaleTimer")
    run = project.gate("--batching-all", "-k", "deadline-reset")
    assert run.verdicts == {"mine:Scheduler": "partial", "mine:StaleTimer": "fails"}
    message = project.pytest("--batching-impl=default").usage_error
    assert "mine:Scheduler or mine:StaleTimer" in message
