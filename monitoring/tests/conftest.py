from tests.support.production import problem_events, production
from tests.support.stored_traces import empty_search_index
