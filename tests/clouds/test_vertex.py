"""Vertex AI, against Google's and Anthropic's SDKs."""

import json
import os
from unittest.mock import patch
from urllib.parse import parse_qs

import anthropic
from google import genai
from google.auth import jwt
from google.oauth2.credentials import Credentials

from cloud import KEY_PEM, CloudTest
from conversation import GEMINI, MESSAGES

MODEL = "gemini-2.5-flash"


class Vertex(CloudTest):
    def gemini(self, **options):
        with patch.dict(os.environ, GOOGLE_VERTEX_BASE_URL=self.url):
            client = genai.Client(vertexai=True, **options)
        # If the SDK ignored the variable, the request would leave the machine.
        self.assertEqual(client._api_client._http_options.base_url, self.url)
        request = self.sdk(client.models.generate_content_stream(model=MODEL, **GEMINI))
        # Google's APIs take a field under either spelling, and the SDK mixes them.
        request.body = request.body.replace(b"parameters_json_schema", b"parametersJsonSchema")
        return request

    def test_gemini_with_a_token(self):
        token = Credentials("made-up-token", quota_project_id="billing")
        theirs = self.gemini(project="acme", location="europe-west4", credentials=token)
        ours = self.lariat(
            "vertex",
            MODEL,
            CLOUDSDK_AUTH_ACCESS_TOKEN="made-up-token",
            GOOGLE_CLOUD_PROJECT="acme",
            GOOGLE_CLOUD_LOCATION="europe-west4",
            GOOGLE_CLOUD_QUOTA_PROJECT="billing",
            GOOGLE_VERTEX_BASE_URL=self.url,
        )
        self.assert_same(ours, theirs)

    def test_gemini_with_an_api_key(self):
        theirs = self.gemini(api_key="made-up-key")
        ours = self.lariat(
            "vertex", MODEL, GOOGLE_VERTEX_API_KEY="made-up-key", GOOGLE_VERTEX_BASE_URL=self.url
        )
        self.assert_same(ours, theirs)

    def test_claude(self):
        model, url = "claude-haiku-4-5@20251001", self.url + "/v1"
        client = anthropic.AnthropicVertex(
            project_id="acme", region="us-east5", access_token="made-up-token", base_url=url
        )
        theirs = self.sdk(client.messages.create(model=model, **MESSAGES))
        ours = self.lariat(
            "vertex",
            model,
            CLOUDSDK_AUTH_ACCESS_TOKEN="made-up-token",
            ANTHROPIC_VERTEX_PROJECT_ID="acme",
            CLOUD_ML_REGION="us-east5",
            ANTHROPIC_VERTEX_BASE_URL=url,
        )
        # The SDK asks for a newer version of the API than the one that Lariat decodes.
        self.assert_same(ours, theirs, anthropic_version="vertex-2023-10-16")

    def account(self, **changes):
        account = {
            "type": "service_account",
            "project_id": "from-the-file",
            "client_email": "agent@from-the-file.example",
            "private_key": KEY_PEM,
            "token_uri": self.url + "/token",
        }
        # As a Windows editor saves it.
        text = "\ufeff" + json.dumps(account | changes, indent=2).replace("\n", "\r\n")
        file = self.write("account.json", text)
        return {"GOOGLE_APPLICATION_CREDENTIALS": file, "GOOGLE_VERTEX_BASE_URL": self.url}

    def test_a_service_account_gets_one_token_for_its_own_project(self):
        ours = self.lariat("vertex", MODEL, GOOGLE_API_KEY="for-the-gemini-api", **self.account())
        self.assertIn("/projects/from-the-file/locations/global/", ours.path)
        self.assertEqual(ours.headers["authorization"], "Bearer issued-token")
        [exchange] = self.server.token_requests
        claims = jwt.decode(
            parse_qs(exchange.body.decode())["assertion"][0].rstrip("="), verify=False
        )
        self.assertEqual(claims["scope"], "https://www.googleapis.com/auth/cloud-platform")

    def test_a_token_that_is_about_to_expire_is_renewed(self):
        self.issue_tokens(self.server, seconds=5)
        self.lariat("vertex", MODEL, **self.account())
        self.assertEqual(len(self.server.token_requests), 2)

    def test_a_refused_key_and_another_kind_of_file_are_named(self):
        self.server.token_answer = 400, {"error": "invalid_grant"}
        self.assertIn(
            "Auth: Google gave no access token",
            self.lariat_error("vertex", MODEL, **self.account()),
        )
        error = self.lariat_error("vertex", MODEL, **self.account(type="external_account"))
        self.assertIn('its type is "external_account"', error)

    def test_a_key_in_place_of_its_path_is_not_quoted(self):
        env = self.account() | {"GOOGLE_CLOUD_PROJECT": "acme"}
        env["GOOGLE_APPLICATION_CREDENTIALS"] = json.dumps({"private_key": "made-up-key"})
        error = self.lariat_error("vertex", MODEL, **env)
        self.assertIn("is not the path of a usable key file", error)
        self.assertNotIn("made-up-key", error)
