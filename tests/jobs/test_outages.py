import logging

from sqlalchemy.exc import OperationalError

from jobs.outages import Outages


def test_the_log_says_that_the_database_is_back_only_when_it_is(engine, caplog):
    caplog.set_level(logging.INFO)
    outages = Outages("sweep")
    with outages.tolerated(), engine.connect(), outages.tolerated():
        raise OperationalError("", None, Exception("No space left on device"))
    with outages.tolerated():
        pass
    assert caplog.messages == ["The sweep is waiting for the database: No space left on device"]
    with outages.tolerated(), engine.connect():
        pass
    assert caplog.messages[1:] == ["The sweep has the database again"]
