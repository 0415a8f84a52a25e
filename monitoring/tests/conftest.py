from tests.support.production import problem_events, production
