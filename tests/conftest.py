"""Fixtures, and the choice of tests and JDKs for each suite. Helpers are in harness.py."""

import shutil

import pytest

import harness
import jdks
import maven
from cache import Unavailable

HEAVY = ("browser", "consumers", "slow")


def pytest_addoption(parser):
    parser.addoption("--jdk", help="the JDK versions to test on, such as 8,25, or 'all'")
    parser.addoption(
        "--suite",
        choices=["quick", "rest", "all"],
        help="quick: the default JDK, without browser, consumers and slow; all: everything, on every JDK; "
        "rest: what all adds to quick",
    )


def _versions(metafunc):
    least = max((mark.args[0] for mark in metafunc.definition.iter_markers("jdk_at_least")), default=0)
    default = jdks.default().version
    supported = [version for version in sorted({default, *jdks.SUPPORTED}) if version >= least]
    chosen = metafunc.config.getoption("jdk")
    if chosen == "all" or (not chosen and metafunc.config.getoption("suite") in ("rest", "all")):
        return supported
    if chosen:
        return [version for version in map(int, chosen.split(",")) if version >= least]
    return [default] if default >= least else (list(filter(jdks.find, supported)) or supported)[-1:]


def pytest_generate_tests(metafunc):
    if "jdk" in metafunc.fixturenames:
        metafunc.parametrize("jdk", _versions(metafunc), indirect=True, ids="jdk{}".format, scope="session")


def _is_quick(item):
    version = item.callspec.params.get("jdk") if hasattr(item, "callspec") else None
    return not any(map(item.get_closest_marker, HEAVY)), version in (None, jdks.default().version)


def _is_spare(item):
    """A slow test on a JDK between the oldest and the newest, which only --jdk asks for."""
    version = item.callspec.params.get("jdk") if hasattr(item, "callspec") else None
    return item.get_closest_marker("slow") and version in jdks.SUPPORTED[1:-1]


def pytest_collection_modifyitems(config, items):
    if config.getoption("suite") and not config.getoption("jdk"):
        config.hook.pytest_deselected(items=list(filter(_is_spare, items)))
        items[:] = [item for item in items if not _is_spare(item)]
    keep = {"quick": lambda light, _: light, "rest": lambda light, default: not (light and default)}
    if wanted := keep.get(config.getoption("suite")):
        config.hook.pytest_deselected(items=[item for item in items if not wanted(*_is_quick(item))])
        items[:] = [item for item in items if wanted(*_is_quick(item))]


@pytest.fixture(scope="session")
def jdk(request):
    """Each JDK of the suite in turn: .version, .home, .java, .tool("jfr")."""
    return jdks.find(request.param) or pytest.skip(f"no JDK {request.param}: `make test-all` installs it")


@pytest.fixture(scope="session")
def default_jdk():
    """For a test that needs a JDK, and gains nothing from running on each."""
    return jdks.default()


@pytest.fixture
def spawn(tmp_path):
    """spawn(*command) starts a harness.Process in tmp_path, killed after the test. A JVM's crash fails it."""
    processes = []

    def start(*command, **how):
        processes.append(harness.Process(command, **{"cwd": tmp_path, **how}))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
    for log in tmp_path.glob("hs_err_pid*.log"):
        pytest.fail(f"a JVM crashed; see {log}\n{log.read_text(errors='replace')[:6000]}", pytrace=False)


@pytest.fixture
def java_command(jdk, tmp_path, spawn):
    """java_command(program, *arguments, options=[], classpath=None): the words, as for `kiln -- ...`."""

    def words(program, *arguments, options=(), classpath=None):
        options = [f"-XX:ErrorFile={tmp_path}/hs_err_pid%p.log", *options]
        return harness.java_command(jdk, program, *arguments, options=options, classpath=classpath)

    return words


@pytest.fixture
def start_jvm(java_command, spawn):
    """start_jvm(program, *arguments, options=[], wrapper=[]) gives a Process that has printed "ready"."""

    def start(program, *arguments, options=(), classpath=None, wrapper=(), ready="ready", **how):
        jvm = spawn(*wrapper, *java_command(program, *arguments, options=options, classpath=classpath), **how)
        if ready:
            jvm.expect(ready)
        return jvm

    return start


@pytest.fixture
def run_jvm(start_jvm):
    """As start_jvm, but gives the Process after its end, with the exit status checked unless that is None."""

    def run(program, *arguments, status=0, timeout=harness.TIMEOUT, **how):
        jvm = start_jvm(program, *arguments, ready=None, **how)
        ended = jvm.wait(timeout)
        assert status in (None, ended), f"{program} gave {ended}:\n{jvm.stdout}{jvm.stderr}"
        return jvm

    return run


def _fetched(fetch):
    try:
        return fetch()
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def peer_library():
    """async-profiler's agent. Mark a test `consumers` if it uses this fixture or one of the next two."""
    return _fetched(maven.peer_library)


@pytest.fixture(scope="session")
def peer_converter():
    return _fetched(maven.peer_converter)


@pytest.fixture(scope="session")
def jmc_classpath():
    return _fetched(maven.jmc_classpath)


@pytest.fixture(scope="session")
def browser():
    """Playwright's handle on a headless Chromium. Mark the test `browser`."""
    api = pytest.importorskip("playwright.sync_api", reason="no Playwright: `make test-all` installs it")
    path = shutil.which("chromium") or pytest.skip("no chromium on PATH: `make test-all` installs it")
    with api.sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def jfr_tool(jdk, default_jdk):
    """The words that run the `jfr` tool of this JDK, or of the default one if this is too old."""
    owner = jdk if jdk.version >= 11 else default_jdk
    if owner.version < 11:
        pytest.skip("the jfr tool needs JDK 11")
    return [owner.tool("jfr"), "-J-XX:TieredStopAtLevel=1"]
