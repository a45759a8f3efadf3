"""The table of files that hold secrets, and what the guard and the log do about each."""

# When the guard denies reading a file.
ALWAYS = "always"
NEVER = "never"
OUTSIDE_PROJECT = "outside the project"
IF_PRIVATE_KEY = "if it holds a private key"
IF_TOKEN = "if it holds a token"

# Each row is (patterns, deny_read, withhold), and the first that matches decides. `withhold` keeps
# the content out of the log and the file out of a packed plugin. Case is ignored.
#   /a/b   is a credential store: that file or folder, wherever it is, and everything in it.
#   a*b    is matched against the file's name or, if it has a slash, against the whole path.
#   a.<data> is `a` or `.a` with one of `_DATA_EXTENSIONS`.
SECRET_FILES: tuple[tuple[tuple[str, ...], str, bool], ...] = (
    (("*.pub", "/.aws/config"), NEVER, False),
    # These name hosts, not keys, and are needed to debug a connection.
    (("/.ssh/config", "/.ssh/known_hosts", "/.ssh/authorized_keys"), NEVER, True),
    (("/.ssh", "/.gnupg", "/.password-store", "/library/keychains"), ALWAYS, True),
    (("/.aws/credentials", "/.config/gcloud", "/.kube/config"), ALWAYS, True),
    (("/.docker/config.json", "/gh/hosts.yml", "/.openhands/agent_settings.json"), ALWAYS, True),
    (("/.cargo/credentials.toml", "/.gem/credentials"), ALWAYS, True),
    (("/etc/shadow", "/etc/gshadow", "/proc/*/environ"), ALWAYS, True),
    # A project keeps its task definitions and pipelines under the same names.
    (("/.aws", "/.azure"), OUTSIDE_PROJECT, True),
    (("*.example", "*.sample", "*.template", "*.dist"), NEVER, False),
    # Certificates and public keys have the same endings, and most .npmrc files are only settings.
    (("*.pem", "*.key"), IF_PRIVATE_KEY, True),
    ((".npmrc",), IF_TOKEN, True),
    # Helm's templates hold no values, and Android's debug key has a published password.
    (("*/templates/secret.yaml", "*/templates/secrets.yaml", "debug.keystore"), NEVER, True),
    (("*.env", ".env.*", ".env-*", ".env_*", ".envrc", ".dev.vars"), ALWAYS, True),
    ((".netrc", "_netrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd"), ALWAYS, True),
    ((".git-credentials", ".dockercfg", ".vault-token", "kubeconfig"), ALWAYS, True),
    (("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"), ALWAYS, True),
    (("*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"), ALWAYS, True),
    (("*.tfvars", "*.tfstate", "credentials.tfrc.json"), ALWAYS, True),
    (("secret.<data>", "secrets.<data>", "credentials.<data>", "credentials"), ALWAYS, True),
    (("service-account*.json", "service_account*.json"), ALWAYS, True),
    (("application_default_credentials.json",), ALWAYS, True),
    # Other than as JSON, this is usually a Kubernetes manifest, which holds no key.
    (("service-account.<data>", "service_account.<data>"), NEVER, True),
)
_DATA_EXTENSIONS = ("json", "yaml", "yml", "toml", "ini", "txt", "xml", "csv", "properties")


def is_secret_file(path: str) -> bool:
    """Return whether the file's content must be withheld."""
    return next((withhold for _, _, withhold in matching_patterns(path)), False)


def is_store(pattern: str) -> bool:
    """Return whether the pattern names a credential store, which the guard also write-protects."""
    return pattern[0] == "/" and "*" not in pattern


def matching_patterns(path: str) -> list[tuple[str, str, bool]]:
    """Return (pattern, deny_read, withhold) for each match, in the table's order."""
    path = "/" + path.lower().removeprefix("/").rstrip("*")  # `cat .env*` names .env
    name = path.rpartition("/")[2]
    stem, _, extension = name.rpartition(".")
    names = (name, f"{stem.lstrip('.')}.<data>") if extension in _DATA_EXTENSIONS else (name,)
    found = []
    for patterns, deny_read, withhold in SECRET_FILES:
        for pattern in patterns:
            if "*" in pattern:
                start, _, end = pattern.partition("*")
                subject = path if "/" in pattern else name
                matches = subject.endswith(end) and subject.startswith(start)
            else:
                matches = pattern in names or (pattern[0] == "/" and f"{pattern}/" in f"{path}/")
            if matches:
                found.append((pattern, deny_read, withhold))
    return found
