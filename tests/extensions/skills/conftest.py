from web_rig import only_loopback, other, rig, site  # noqa: F401
