"""The HTTP client for one endpoint, one API and one key. It takes its URL and headers from the provider's SDK."""

import asyncio
import importlib
import os
from base64 import b64encode
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlencode, urlsplit

import httpx2

from thinkingbox_data.errors import import_extra
from thinkingbox_loaders.redaction import Scrubber, evident, public_url, storable
from thinkingbox_runners.models.base import PATHS, FatalEndpointError
from thinkingbox_runners.models.failures.blame import Failure
from thinkingbox_runners.models.formats.posting import Answer, Connections
from thinkingbox_runners.models.local.arguments import option
from thinkingbox_runners.models.providers import LOCAL_PROVIDERS, PROVIDERS, key_variables, owner_of
from thinkingbox_runners.models.rules import ProviderRules
from thinkingbox_runners.models.settings import AzureCredential, ModelSettings

_KEY_HEADERS = ("authorization", "api-key", "x-api-key")
_FIRST_AZURE_RESPONSES = "2025-03"
_NO_KEY = "unused"  # keeps an SDK from looking for a key of its own; it is never sent


class Client:
    def __init__(
        self, settings: ModelSettings, rules: ProviderRules, url: str, key: str | None, key_source: str | None
    ) -> None:
        self._url, self._key_source = url, key_source
        self._rules = rules
        self._timeout = settings.timeout
        self._sdk: Any = importlib.import_module("anthropic" if settings.provider == "anthropic" else "openai")
        self._on_azure = settings.provider != "anthropic" and (
            settings.provider == "azure" or bool(settings.api_version) or owner_of(url) == "azure"
        )
        login = _basic_login(url)
        in_url = [*evident.secrets_in_url(url), *storable.withheld({"base_url": url})]
        self.scrubber = Scrubber([*settings.secrets(), *in_url, *filter(None, [key, login])])
        self._headers = self._ambient_headers_left_out(settings.provider) | self._key_headers(settings, key)
        if login:
            self._headers["authorization"] = f"Basic {login}"
        self._headers |= {name.lower(): value.get_secret_value() for name, value in settings.headers.items()}
        self._tokens = _azure_tokens(settings.azure_credential) if settings.azure_credential else None
        sdk_client = self._sdk_client(settings)
        usual = {name.lower(): value for name, value in sdk_client.default_headers.items()}
        self._headers = {name: value for name, value in (usual | self._headers).items() if isinstance(value, str)}
        path = "/v1" * (settings.provider == "anthropic") + PATHS[rules.api]
        query = f"?{urlencode(sdk_client.default_query)}" if sdk_client.default_query else ""
        self._target = str(sdk_client.base_url).rstrip("/") + path + query
        self._connections = Connections(url, settings)

    @asynccontextmanager
    async def post(self, body: bytes, headers: Mapping[str, str]) -> AsyncIterator[Answer]:
        """Post a request, and yield the answer to be read as it comes, whatever its status.

        The user's own headers win over `headers`. Raises `Failure` if the block takes longer than --timeout.
        """
        try:
            async with asyncio.timeout(self._timeout):
                signed_in = {"authorization": f"Bearer {await self._tokens()}"} if self._tokens else {}
                headers = {name.lower(): value for name, value in headers.items()} | signed_in | self._headers
                async with self._connections.opened(self._target, headers, body) as answer:
                    yield answer
        except TimeoutError:
            raise Failure("busy", f"no answer within {self._timeout:g} s (--timeout)") from None

    async def close(self) -> None:
        await self._connections.aclose()

    def _ambient_headers_left_out(self, provider: str) -> dict[str, Any]:
        """Mark as omitted the headers that the SDK takes from the environment, unless this endpoint is its maker's.

        Like the key, those headers are meant only for the maker.
        """
        maker = self._sdk.__name__.upper()
        if f"{maker}_API_KEY" in key_variables(provider, self._url):
            return {}
        lines = os.environ.get(f"{maker}_CUSTOM_HEADERS", "").splitlines()
        names = {line.partition(":")[0].strip().lower() for line in lines if ":" in line} - set(_KEY_HEADERS)
        return dict.fromkeys(["openai-organization", "openai-project", *names], self._sdk.omit)

    def _key_headers(self, settings: ModelSettings, key: str | None) -> dict[str, Any]:
        """Put the key in the header that this endpoint reads, and mark the other key headers as omitted.

        All three are set here, so that nothing from the environment can take the key's place.
        """
        headers = dict.fromkeys(_KEY_HEADERS, self._sdk.omit)
        if settings.azure_credential:
            return headers  # each request gets a fresh token
        if key and self._on_azure and self._key_source != "AZURE_OPENAI_AD_TOKEN":
            headers["api-key"] = key
        elif key and (self._rules.bearer_key or self._key_source == "ANTHROPIC_AUTH_TOKEN"):
            headers["authorization"] = f"Bearer {key}"
        elif key:
            headers["x-api-key"] = key
        return headers

    def _sdk_client(self, settings: ModelSettings) -> Any:
        """Make the SDK's client, only to read its URL and its usual headers. It is never given the key."""
        parts = urlsplit(self._url)
        path = next((parts.path.removesuffix(it) for it in PATHS.values() if parts.path.endswith(it)), parts.path)
        path = path or ("/v1" if settings.provider == "ollama" else "")
        root = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        query = dict(parse_qsl(parts.query))
        dummy = httpx2.AsyncClient(transport=httpx2.AsyncBaseTransport())  # quicker to make than a real one
        options = {"api_key": _NO_KEY, "default_query": query, "http_client": dummy}
        if settings.provider == "anthropic":
            kind = self._sdk.AsyncAnthropicFoundry if settings.azure_credential else self._sdk.AsyncAnthropic
            return kind(base_url=root + path.removesuffix("/v1"), **options)
        if self._on_azure:
            version = settings.api_version or query.get("api-version")
            version = version or ("/v1" not in path and os.environ.get("OPENAI_API_VERSION")) or "v1"
            if self._rules.api == "responses" and settings.provider != "responses":
                # The address was given for Chat Completions. Responses has no deployments, and no early versions.
                path = path.partition("/deployments/")[0]
                version = version if version >= _FIRST_AZURE_RESPONSES else "v1"
                query.pop("api-version", None)
            base_url = root + _azure_path(path, version, settings.name, self._rules)
            return self._sdk.AsyncAzureOpenAI(base_url=base_url, api_version=version, admin_api_key="", **options)
        return self._sdk.AsyncOpenAI(base_url=root + path, admin_api_key="", **options)


def locate(settings: ModelSettings, flag: str) -> tuple[str, str | None, str | None]:
    """Find an endpoint's URL, its key, and where the key came from. Raises if one that is needed is missing.

    `flag` is the prefix of this role's flags, for the error message.
    """
    provider = PROVIDERS[settings.provider]
    url = settings.url
    if not url:
        raise FatalEndpointError(f"{settings.model} needs an endpoint: set {provider.url_variable} or {flag}base-url.")

    variables = (settings.api_key_env,) if settings.api_key_env else key_variables(settings.provider, url)
    keys = {"api_key": settings.api_key.get_secret_value()} if settings.api_key else {}
    if key := option(settings.server_args, "--api-key"):
        keys["--vllm-args"] = key
    keys |= {variable: os.environ.get(variable, "") for variable in variables}
    if "HF_TOKEN" in variables and owner_of(url) == "hf" and not any(keys.values()):
        keys["the Hugging Face login"] = importlib.import_module("huggingface_hub").get_token() or ""
    source = next((name for name, key in keys.items() if key.strip()), None)
    if source is None:
        has_other_means = settings.azure_credential or settings.headers or settings.provider in LOCAL_PROVIDERS
        if settings.api_key_env or (owner_of(url) and not has_other_means):
            raise FatalEndpointError(f"{settings.model} at {public_url(url)} needs a key: set {variables[0]}.")
        return url, None, None
    key = keys[source].strip()
    if not (key.isascii() and key.isprintable()):
        raise FatalEndpointError(f"The key in {source} has a line break or a character that no key has.")
    return url, key, source


def _basic_login(url: str) -> str | None:
    parts = urlsplit(url)
    if parts.username is None:
        return None
    return b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}")).decode()


def _azure_path(path: str, version: str, deployment: str, rules: ProviderRules) -> str:
    """Complete the path of an Azure URL, which may be the bare resource's, as the portal gives it, or longer."""
    if "/deployments/" in path or path.endswith(("/v1", "/models")):
        return path
    path = path.removesuffix("/openai") + "/openai"
    if version in ("v1", "preview"):
        return f"{path}/v1"
    return path if rules.api == "responses" else f"{path}/deployments/{quote(deployment, safe='')}"


def _azure_tokens(credential: AzureCredential) -> Callable[[], Any]:
    identity = import_extra("azure.identity", "azure")
    scrubber = Scrubber(str(value) for value in credential.options.values())

    def refused(error: Exception) -> FatalEndpointError:
        return FatalEndpointError(scrubber.text(f"Could not sign in to Azure with {credential.name}: {error}"))

    try:
        token = identity.get_bearer_token_provider(
            getattr(identity, credential.name)(**credential.options), credential.scope
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise refused(error) from None
    one_at_a_time = asyncio.Lock()

    async def fresh_token() -> Any:
        async with one_at_a_time:  # it is cached until it nearly expires, and then one sign-in serves all
            try:
                return await asyncio.to_thread(token)
            except importlib.import_module("azure.core.exceptions").AzureError as error:
                raise refused(error) from None

    return fresh_token
