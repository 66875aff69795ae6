"""The rules about libraries, on the real ones: bench/store is a Spring Boot application under load."""

import sys

import pytest

import builds
import maven
from cache import Unavailable
from harness import ROOT, kiln
from reports import analysis, found

STORE = ROOT / "bench/store"
# Each fault's rule, and its site where the application has a frame in the stack.
FAULTS = {
    "flush": ("hibernate-flush", "store.Catalog.find"),
    "mapper": ("built-per-call", "store.Pages.toJson"),
    "logging": ("logging", "store.Pages.trace"),
    "expressions": ("expression-resolution", ""),
    "pool": ("pool-wait", "store.Catalog.shelfAfterWait"),
    # Last, since Thymeleaf may not cache a template again after its cache was cleared many times.
    "templates": ("template-parsing", ""),
}
RULES = {rule for rule, _ in FAULTS.values()}


@pytest.mark.consumers
@pytest.mark.jdks("default")
@pytest.mark.jdk_at_least(17)
def test_each_fault_is_found_and_the_healthy_store_has_none(jdk, start_jvm, spawn, tmp_path):
    try:
        libraries = maven.libraries_of(maven.STORE)
    except Unavailable as reason:
        pytest.skip(str(reason))
    sources = sorted(STORE.glob("store/*.java"))
    classes = builds.compile_java("store", sources, release=17, jdk=jdk, classpath=libraries)
    options = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    store = start_jvm("store.Store", classpath=f"{classes}:{STORE}:{libraries}", options=options, ready=None)
    port = store.expect("ready", timeout=600).split()[1]

    def load(fault, pages, clients=1):
        driver = spawn(
            sys.executable, STORE / "load.py", port, "--faults", fault, "--pages", pages, "--clients", clients
        )
        assert driver.wait(600) == 0, driver.stderr

    def recorded(fault, *flags, pages, clients=1):
        load(fault, pages // 4, clients)
        kiln("start", *flags, store.pid)
        load(fault, pages, clients)
        kiln("stop", "-f", tmp_path / f"{fault or 'healthy'}.jfr", store.pid)
        return found(analysis(tmp_path / f"{fault or 'healthy'}.jfr"))

    load("", 400)
    healthy = recorded("", "-e", "cpu", "-i", "1ms", "--wall", "10ms", pages=400)
    assert {rule for rule, _ in healthy} <= {"gc-pressure"}
    for fault, (rule, site) in FAULTS.items():
        if fault == "pool":
            seen = recorded(fault, "-e", "wall", "-i", "10ms", pages=8, clients=12)
        else:
            seen = recorded(fault, "-i", "1ms", pages=12 if fault == "flush" else 200)
        assert {one for one, _ in seen} & RULES == {rule}, fault
        assert not site or (rule, site) in seen
