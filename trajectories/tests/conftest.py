from tests.support.stored_traces import send, stored
