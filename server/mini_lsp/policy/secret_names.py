"""Which names are a secret's.

A name that has a secret's name in it, as whole words, is a copy or a variant of that secret: `secrets.prod.yaml`,
`#.npmrc#`, `Copy of id_rsa (2)`. What is added can say otherwise in two ways: it is source code, or meant to be public.
"""

import re
from functools import lru_cache

COPY_MARK = r"(?:[ ._-]*(?:bak|backup|old|orig|copy|save|tmp|sw[a-p]|[\d~#()]))"
"""What editors, file managers and people put after the name of a copy."""

_SECRET = re.compile(
    r"(?:\.(?:env|envrc|flaskenv|dev\.vars|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate)"
    r"|[._]netrc|\.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|vault-token|s3cfg|my\.cnf)"
    r"|(?<![a-z])(?:env\.local|id_(?:rsa|dsa|ecdsa|ed25519)|ssh_host_.*_key|kubeconfig"
    r"|(?:credentials|secrets?)(?![a-z]).*\.(?:json|ya?ml|toml)|(?:client_secret|service[_-]?account).*\.json))"
    r"(?![a-z])",
    re.DOTALL,
)
_SECRET_FOLDER = re.compile(rf"\.(?:ssh|gnupg|aws|azure|kube|password-store|envs|secrets){COPY_MARK}*")
_SOURCE = re.compile(
    r"\.(?:py[ic]?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kts?|scala|swift|dart|cs|csproj|[ch](?:pp)?|cc|lua|exs?"
    r"|sh|ps1|tf|nix|proto|j2|tpl|html|s?css|rst|mdx|snap|svg|png|class|jar|dll|so|o)(?![a-z\d])"
)
_PUBLIC = re.compile(
    r"(.*[._-])?(example|sample|template|tmpl|dist)(\.env|([._-](credentials|secrets?))?\.(json|ya?ml|toml))?"
    r"|.*\.(pub|md|schema\.json)"
    r"|(?!.*(key|priv)).*(cert|chain|bundle|roots|\bca\b).*\.pem|(.*[._-])?pub(lic)?([._-]?key)?\.(pem|key)"
)
_COPY_MARKS = re.compile(rf"{COPY_MARK}+$")


@lru_cache(maxsize=4096)
def is_file(name: str) -> bool:
    """`name` is folded."""
    found = _SECRET.search(name)
    if not found or _PUBLIC.fullmatch(_COPY_MARKS.sub("", name)):
        return False
    is_dotfile = name.startswith(".") and found.start() == 0  # `.env.js` holds values, where `api.env.js` reads them
    return is_dotfile or not _SOURCE.search(name, found.end())


def is_folder(name: str) -> bool:
    """`name` is folded. Only copies count, since `.azure-pipelines` and `.aws-sam` are other things."""
    return name.startswith(".") and bool(_SECRET_FOLDER.fullmatch(name))
