"""glmserve. This package is private: the public surface is HTTP, the CLI and the settings."""
