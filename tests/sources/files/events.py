"""What an event does to a pipeline, without a queue."""

from functools import partial

from shared.control.clock import utc_now
from shared.engine.drivers import driver_for, with_retries
from shared.engine.units import RunContext


def on_event(project, *paths):
    driver, run = driver_for(project.workspace, "orders"), RunContext("event", utc_now())
    for unit in driver.plan_paths(paths):
        with_retries(project.workspace, partial(driver.load, unit, run))
