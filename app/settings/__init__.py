"""`observatory.toml` and the environment, validated."""

from app.settings.fields import Address
from app.settings.loading import (
    CONFIG_NAME,
    Settings,
    database_url,
    home_folder,
    keys_set_by_models,
    load_settings,
    parse_config,
)
from app.settings.models import (
    LOCAL_MAX_TOKENS,
    PLACEHOLDER,
    REMOTE_MAX_TOKENS,
    ModelConfig,
    Protocol,
    Target,
)
from app.settings.tables import AlertsConfig, Config, ReviewConfig, SetConfig, SiteConfig

__all__ = [
    "CONFIG_NAME",
    "LOCAL_MAX_TOKENS",
    "PLACEHOLDER",
    "REMOTE_MAX_TOKENS",
    "Address",
    "AlertsConfig",
    "Config",
    "ModelConfig",
    "Protocol",
    "ReviewConfig",
    "SetConfig",
    "Settings",
    "SiteConfig",
    "Target",
    "database_url",
    "home_folder",
    "keys_set_by_models",
    "load_settings",
    "parse_config",
]
