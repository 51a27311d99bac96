"""Bedrock, against Anthropic's and OpenAI's SDKs and botocore's signer."""

import json
import re

import anthropic
import openai
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from openai.providers import bedrock

from cloud import CloudTest
from conversation import CHAT, MESSAGES, RESPONSES

REGION = "eu-west-1"
KEYS = Credentials("AKIDMADEUP", "made-up/secret+key", "made-up-session")
KEY_VARIABLES = {
    "AWS_ACCESS_KEY_ID": KEYS.access_key,
    "AWS_SECRET_ACCESS_KEY": KEYS.secret_key,
    "AWS_SESSION_TOKEN": KEYS.token,
    "AWS_REGION": REGION,
}
CLAUDE = "anthropic.claude-haiku-4-5"


class Bedrock(CloudTest):
    def assert_signed(self, request, service, keys=KEYS, region=REGION):
        """botocore must compute the same signature from the request as it arrived."""
        pattern = r"AWS4-HMAC-SHA256 Credential=(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        scope, names, signature = re.fullmatch(pattern, request.headers["authorization"]).groups()
        date, names = request.headers["x-amz-date"], names.split(";")
        self.assertEqual(scope, f"{keys.access_key}/{date[:8]}/{region}/{service}/aws4_request")
        self.assertLessEqual({"host", "x-amz-date", "content-type"}, set(names))
        self.assertEqual("x-amz-security-token" in names, keys.token is not None)
        headers = {name: request.headers[name] for name in names}
        same = AWSRequest("POST", self.url + request.path, headers, data=request.body)
        same.context["timestamp"] = date
        signer = SigV4Auth(keys, service, region)
        text = signer.string_to_sign(same, signer.canonical_request(same))
        self.assertEqual(signature, signer.signature(text, same))

    def claude(self, **options):
        client = anthropic.AnthropicBedrockMantle(
            aws_region=REGION, base_url=self.url + "/anthropic", **options
        )
        return self.sdk(client.messages.create(model=CLAUDE, **MESSAGES))

    def openai(self, endpoint, path, **options):
        options = options or {
            "access_key_id": KEYS.access_key,
            "secret_access_key": KEYS.secret_key,
            "session_token": KEYS.token,
        }
        return openai.OpenAI(
            provider=bedrock(endpoint=endpoint, region=REGION, base_url=self.url + path, **options)
        )

    def test_claude_with_an_api_key_which_wins_over_access_keys(self):
        theirs = self.claude(api_key="made-up-key")
        ours = self.lariat(
            "bedrock",
            CLAUDE,
            AWS_BEARER_TOKEN_BEDROCK="made-up-key",
            ANTHROPIC_BEDROCK_MANTLE_BASE_URL=self.url + "/anthropic",
            **KEY_VARIABLES,
        )
        self.assert_same(ours, theirs)

    def test_claude_with_access_keys(self):
        theirs = self.claude(
            aws_access_key=KEYS.access_key,
            aws_secret_key=KEYS.secret_key,
            aws_session_token=KEYS.token,
        )
        ours = self.lariat("bedrock", CLAUDE, AWS_BEDROCK_BASE_URL=self.url, **KEY_VARIABLES)
        self.assert_same(ours, theirs)
        self.assert_signed(theirs, "bedrock-mantle")
        self.assert_signed(ours, "bedrock-mantle")

    def test_gpt_on_responses_on_both_hosts(self):
        for endpoint, service, model in [
            ("mantle", "bedrock-mantle", "openai.gpt-5.6-luna"),
            ("runtime", "bedrock", "us.openai.gpt-5.6-luna"),
        ]:
            with self.subTest(endpoint):
                theirs = self.sdk(
                    self.openai(endpoint, "/openai/v1").responses.create(model=model, **RESPONSES)
                )
                ours = self.lariat("bedrock", model, AWS_BEDROCK_BASE_URL=self.url, **KEY_VARIABLES)
                self.assert_same(ours, theirs)
                self.assert_signed(theirs, service)
                self.assert_signed(ours, service)

    def test_an_open_model_on_chat_completions(self):
        model, client = "qwen.qwen3-32b", self.openai("mantle", "/v1", api_key="made-up-key")
        theirs = self.sdk(client.chat.completions.create(model=model, max_tokens=100, **CHAT))
        ours = self.lariat(
            "bedrock", model, AWS_BEARER_TOKEN_BEDROCK="made-up-key", AWS_BEDROCK_BASE_URL=self.url
        )
        self.assert_same(ours, theirs)

    def test_the_signature_covers_an_escaped_path_and_a_query(self):
        url = self.url + "/a gateway/é:1?team=a%20b&b=1"
        ours = self.lariat("bedrock", "global." + CLAUDE, AWS_BEDROCK_BASE_URL=url, **KEY_VARIABLES)
        self.assert_signed(ours, "bedrock")

    def test_a_profile_gives_the_region_and_a_process_is_asked_once(self):
        keys = Credentials("AKIDPROCESS", "made-up-secret")
        answer = {"Version": 1, "AccessKeyId": keys.access_key, "SecretAccessKey": keys.secret_key}
        runs = self.home / "runs"
        script = self.write("keys.sh", f"echo ran >> {runs}; echo '{json.dumps(answer)}'")
        config = self.write(
            "config",
            f"[profile work]\r\nregion = us-west-2\r\ncredential_process = sh {script}\r\n",
        )
        ours = self.lariat(
            "bedrock",
            CLAUDE,
            AWS_PROFILE="work",
            AWS_CONFIG_FILE=config,
            AWS_BEDROCK_BASE_URL=self.url,
        )
        self.assert_signed(ours, "bedrock-mantle", keys, "us-west-2")
        self.assertEqual(runs.read_text(), "ran\n")

    def test_a_profile_that_is_not_there_is_named(self):
        config = self.write("config", "[profile work]\nregion = us-west-2\n")
        error = self.lariat_error(
            "bedrock",
            CLAUDE,
            AWS_PROFILE="wrok",
            AWS_CONFIG_FILE=config,
            AWS_REGION=REGION,
            AWS_BEDROCK_BASE_URL=self.url,
        )
        self.assertRegex(error, "Auth: no AWS credentials were found.*wrok")
