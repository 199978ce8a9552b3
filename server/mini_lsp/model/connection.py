"""The SDK's client. Importing this module takes over a second, so it happens in a thread, on first use."""

import os
import subprocess
from collections.abc import Callable

import anthropic
import httpx2

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.model.faults import NoCredentials, Retryable, classify
from mini_lsp.policy import credentials
from mini_lsp.settings import Settings

KEEP_ALIVE = 300


class Connection:
    def __init__(self, settings: Settings) -> None:
        """Blocks."""
        try:
            self._client = client = anthropic.AsyncAnthropic(
                api_key=_key_from(settings.api_key_command) if settings.api_key_command else None,
                base_url=settings.base_url,
                max_retries=0,  # the SDK cannot retry within a stream, nor show that it waits
                http_client=_http_client(),
                open_telemetry=False,
            )
        except (anthropic.AnthropicError, httpx2.InvalidURL) as error:
            raise MiniError(f"Cannot set up the API client: {error}") from None
        if not (client.api_key or client.auth_token or client.credentials):
            if not settings.base_url:
                raise NoCredentials("No API key. Set ANTHROPIC_API_KEY, or `api_key_command` in the settings.")
            client.api_key = "none"  # a local server wants no key, but the SDK does

    async def stream(self, body: bytes, betas: list[str], settings: Settings, feed: Callable[[Json], None]) -> None:
        """Ready bytes out and plain dicts in: `messages.stream` is quadratic in a tool's input."""
        options: anthropic.RequestOptions = {
            "headers": {"anthropic-beta": ",".join(betas)} if betas else {},
            "timeout": httpx2.Timeout(settings.stall_timeout, connect=10),
        }
        try:
            stream = await self._client.post(
                "/v1/messages",
                cast_to=object,
                content=body,
                options=options,
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
            async with stream:
                async for event in stream:
                    feed(event if isinstance(event, dict) else {})
        except anthropic.APIStatusError as error:
            raise classify(error, settings.model) from None
        except anthropic.APITimeoutError:
            raise Retryable(f"{self._client.base_url.host} went silent") from None
        except anthropic.APIConnectionError as error:
            cause = credentials.scrub(str(error.__cause__ or error))
            way = " through the proxy" if isinstance(error.__cause__, httpx2.ProxyError) else ""
            raise Retryable(f"the connection to {self._client.base_url.host}{way} failed ({cause})") from None
        except anthropic.AnthropicError as error:
            raise NoCredentials(credentials.scrub(f"Cannot sign in to the API: {error}")) from None
        except (ValueError, KeyError, TypeError) as error:
            raise Retryable(credentials.scrub(f"the reply was malformed ({error!r})")) from None

    async def limits(self, model: str) -> tuple[int | None, int | None]:
        """The model's window and its longest reply, where the server tells."""
        try:
            info = await self._client.with_options(max_retries=2).models.retrieve(model, timeout=10)
            return info.max_input_tokens, info.max_tokens
        except anthropic.AnthropicError, AttributeError, ValueError:
            return None, None


def _http_client() -> httpx2.AsyncClient:
    """The SDK's own reads NO_PROXY by itself, and fails on an IPv6 address there."""
    limits = httpx2.Limits(max_connections=100, keepalive_expiry=KEEP_ALIVE)
    try:
        return httpx2.AsyncClient(limits=limits, follow_redirects=True)
    except ValueError, httpx2.InvalidURL:  # their text may hold the proxy's password
        raise MiniError(
            "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an address that starts with http://, https:// or socks5://."
        ) from None
    except OSError as error:
        raise MiniError(f"Cannot load the certificates that SSL_CERT_FILE or SSL_CERT_DIR names: {error}") from None


def _key_from(command: str) -> str:
    env = credentials.child_environment(keep=list(os.environ))  # a password manager needs its own session's token
    try:
        done = subprocess.run(
            command, shell=True, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )
    except subprocess.TimeoutExpired:
        raise NoCredentials("`api_key_command` did not finish in two minutes.") from None
    key = done.stdout.strip()
    if done.returncode or len(key.split()) != 1 or not key.isascii():
        raise NoCredentials(f"`api_key_command` did not print a key (exit status {done.returncode}).")
    credentials.register(key)
    return key
