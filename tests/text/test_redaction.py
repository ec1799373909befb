"""What redaction removes, and what it leaves readable."""

import pytest

from driftctl.text.redaction import MASK, redact, redact_name, secret_values

# In these forms any value is a secret, even a plain word.
ANY_VALUE = """
My password is {}.
the admin password for the staging database is {}
set the password to '{}' and restart
Das Passwort ist {}
API key: {}
passphrase: correct {} battery staple
**Password:** {}
user: bob password: {} and then log in
{{"client_secret": "{}"}}
<password>{}</password>
$config['password'] = '{}';
export DB_PASS={}
PGPASSWORD={} psql -h db
psql postgres://app:{}@db/app
psql "host=db password={} user=a"
Server=db;Uid=sa;Pwd={};
DefaultEndpointsProtocol=https;AccountKey={}
redis://:{}@cache:6379
psql -c "ALTER USER a WITH PASSWORD '{}'"
CREATE USER a IDENTIFIED BY '{}';
alter user a identified with caching_sha2_password by '{}'
CREATE LOGIN a WITH PASSWORD = '{}'
SET PASSWORD FOR a = '{}'
SELECT PASSWORD('{}')
db.createUser({{user: "a", pwd: "{}"}})
curl 'https://x/api?key={}' -o x
curl 'https://x/blob?sv=1&sig={}&se=2'
curl https://x/?access_token={}
curl -u me:{} https://x
curl -H 'Authorization: Basic {}' https://x
curl -H 'X-Api-Key: {}' https://x
curl -H 'Cookie: a=1; session={}' https://x
http -a me:{} example.org
aws configure set aws_secret_access_key {}
aws ssm put-parameter --name db --value {} --type SecureString
aws secretsmanager create-secret --name a --secret-string {}
az login -u me -p {}
az keyvault secret set --name a --value {}
az storage blob list --account-key {}
gcloud sql users set-password a --password={}
gh secret set DEPLOY --body {}
kubectl create secret generic a --from-literal=user=me --from-literal=db={}
redis-cli -h cache -a {} set a 1
redis-cli AUTH {}
mysql -e "select 1;" -uroot -p{}
mysqladmin -u root password {}
mongosh -u a -p {}
sqlcmd -S db -U sa -P {}
sqlplus scott/{}@db
ldapsearch -x -D cn=admin -w {}
openssl pkcs12 -export -passout pass:{}
openssl enc -aes-256-cbc -k {}
keytool -list -storepass {}
htpasswd -bc .htpasswd me {}
htpasswd -nbB me {} > .htpasswd
npm config set //registry.example.org/:_authToken {}
zip -r -P {} a.zip src
7z a -p{} a.7z
sshpass -p {} ssh host
ssh-keygen -t ed25519 -N {}
smbclient //host/share -U me%{}
rabbitmqctl add_user me {}
docker login -u me -p {}
echo {} | docker login -u me --password-stdin
echo -n "{}" | sudo -S make install
printf '%s\\n' {} | gh auth login --with-token
echo root:{} | chpasswd
sudo -S ls <<< {}
deploy --token {} --verbose
""".strip().splitlines()
# In these it takes a value that is no word.
RANDOM_VALUE = """
the token is {}
Use the key {} for now
my API key is `{}`
log in with password {} please
the credentials are admin/{}
machine example.org login me password {}
Bearer {}
The Password Is {}
user admin, pass {}
{} is my password
mysql -u root -p {}
vault login {}
ngrok config add-authtoken {}
app:{}@tcp(db:3306)/app
glpat-{0}{0}
sk-{0}{0}
dckr_pat_{0}{0}
""".strip().splitlines()
ORDINARY = """
the password is wrong
The password is incorrect, and the token is expired.
The password is stored in plain text
Fix the password reset and the token refresh
Forgot password: send a reset link
Authorization: only admins may delete an invoice
Password: minimum 8 characters
Cookie: show the banner once
Add bearer authentication
Add a --token option to the command
the password is sha256 hashed
the key is to keep it short
The API key is in config/v2/keys.json
Scope: src/i18n/k8s/e2e/translations/*.py, auth/token.py
def login(password: str, token: str) -> None:
token = lexer.next()
if password == other:
tokenizer=bert max_tokens=4096 token_file=a.txt
use hf_hub_download in the global-configuration-file
Revert 3dcb7eb5a1f0c9d2e4b6a8c0d1e2f3a4b5c6d7e8
/Users/me/Projects/shop/e2e/k8s/i18n/main.go
mkdir -p x
sort -k 2
git add -p src && git push -u origin main
ssh -p 2222 host
psql -p 5432 -W app
mysql -u root -p shop
docker run -u 1000:1000 --name mysql -p 3306:3306 mysql
docker login -u me --password-stdin registry.example.org
curl -H "X-Api-Key: $API_KEY" 'http://localhost:8000/a?page=2'
zip -r a.zip src
echo done | tee log
date -u +%H:%M
--- PASS: TestTotal (0.00s)
PWD=/home/me/shop
""".strip().splitlines()


@pytest.mark.parametrize(
    ("form", "secret"),
    [(it, "swordfish") for it in ANY_VALUE] + [(it, "Zq8vLmKp4w") for it in ANY_VALUE + RANDOM_VALUE],
)
def test_a_secret_is_masked_once(form, secret):
    masked = redact(f"İ first\n{form.format(secret)}\nlast")
    assert secret not in masked and MASK in masked
    assert masked.startswith("İ first\n") and masked.endswith("\nlast")
    assert redact(masked) == masked


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_unchanged(text):
    assert redact(text) == text


def test_a_secret_is_found_on_a_continued_line_and_a_key_to_its_end():
    assert redact("az login \\\n  -u me \\\n  -p sesame").endswith(f"-p {MASK}")
    assert "abc" not in redact("-----BEGIN RSA PRIVATE KEY-----\nabc\nabc")


def test_a_long_random_word_is_masked_wherever_it_is():
    assert redact("use wJ4lrXUtn7EMI/K7MDENG/bPx3fiCY9xAMPLeKEY") == f"use {MASK}"
    assert redact("https://x.org/hook/3dcb7eb5a1f0c9d2e4b6a8c0d1e2f3a4/send") == f"https://x.org/hook/{MASK}/send"


def test_names_stay_distinct_and_ids_stay_whole():
    first, second = redact_name("token=one"), redact_name("token=two")
    assert first != second and first.startswith(f"token={MASK}") and redact_name(first) == first
    assert redact_name(name := "0a93878f-dc30-4a5d-882f-3cd81cd3d499") == name


def test_variables_are_secret_by_their_name():
    names = ("GH_TOKEN", "API_KEY2", "PGPASSWORD", "PWD", "GOPATH", "MY_KEYBOARD")
    assert secret_values({it: f"value of {it}" for it in names}) == [f"value of {it}" for it in names[:3]]
