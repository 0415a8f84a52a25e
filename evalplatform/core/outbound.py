"""Chooses the proxy and the certificate authorities of every request that this server makes.

Each HTTP library reads the environment in a way of its own, so none of them is left to read it.
"""

import functools
import logging
import os
import ssl
import urllib.request

logger = logging.getLogger(__name__)

AUTHORITY_SETTINGS = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")


@functools.cache
def tls_context() -> ssl.SSLContext:
    """Trusts the system's authorities and the public ones, and also any that the environment names."""
    # These are slow to import, and most commands make no request.
    import certifi
    import httpx2

    context = httpx2.create_ssl_context(trust_env=False)
    context.load_verify_locations(certifi.where())
    for setting in AUTHORITY_SETTINGS:
        path = os.environ.get(setting)
        if not path:
            continue
        try:
            if os.path.isdir(path):
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cafile=path)
        except OSError as error:
            logger.error("%s names %s, from which no certificate can be read: %s", setting, path, error)
    return context


def proxy_for(url: str) -> str | None:
    """Follows `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, in either case."""
    if not urllib.request.getproxies():
        return None
    # This is slow to import, and most installations have no proxy.
    from requests.utils import get_environ_proxies, prepend_scheme_if_needed, select_proxy

    proxy = select_proxy(url, get_environ_proxies(url))
    if not proxy:
        return None
    return prepend_scheme_if_needed(proxy, "http")
