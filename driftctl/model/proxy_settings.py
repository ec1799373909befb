"""Settings for the model proxy."""


class ProxySettings:
    pass
