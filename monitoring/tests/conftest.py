from tests.support.production import production
