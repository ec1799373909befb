"""Settings for the model proxy. No upstream is set by default, so a key goes only where the user has said."""

from driftctl.model.forms import MIB, Form, personal


class ProxySettings:
    proxy_upstream: str = personal(Form.URL, "", "Where the proxy forwards to")
    proxy_anthropic_upstream: str = personal(Form.URL, "", "Where it forwards Anthropic's requests to instead")
    proxy_openai_upstream: str = personal(Form.URL, "", "Where it forwards OpenAI's requests to instead")
    proxy_hold: float = personal(Form.DURATION, 120.0, "How long a held call waits for an answer; 0 holds none")
    proxy_watched: bool = personal(Form.SWITCH, False, "Hold calls even with no dashboard or terminal open")
    proxy_store_wait: float = personal(Form.DURATION, 1.0, "How long a request or its reply may wait for the store")
    limits_proxy_request: int = personal(Form.SIZE, 64 * MIB, "The proxy refuses a larger request")
