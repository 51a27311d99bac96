"""Azure with Entra ID, against OpenAI's SDK."""

from urllib.parse import parse_qsl

import openai

from cloud import CloudTest, certificate_pem
from conversation import CHAT

VERSION = "2024-10-21"


class Azure(CloudTest):
    def setUp(self):
        super().setUp()
        certificate = self.write("certificate.pem", certificate_pem())
        self.entra = self.serve(certificate)
        self.env = {
            "AZURE_OPENAI_ENDPOINT": self.url,
            "OPENAI_API_VERSION": VERSION,
            "AZURE_AUTHORITY_HOST": self.entra.url,
            "AZURE_TENANT_ID": "made-up-tenant",
            "AZURE_CLIENT_ID": "made-up-client",
            "SSL_CERT_FILE": certificate,
        }

    def form(self):
        [exchange] = self.entra.token_requests
        self.assertEqual(exchange.path, "/made-up-tenant/oauth2/v2.0/token")
        form = dict(parse_qsl(exchange.body.decode()))
        self.assertEqual(form["scope"], "https://cognitiveservices.azure.com/.default")
        return form

    def test_a_client_secret_gets_one_token(self):
        client = openai.AzureOpenAI(
            azure_endpoint=self.url, api_version=VERSION, azure_ad_token="issued-token"
        )
        theirs = self.sdk(
            client.chat.completions.create(model="gpt-4o", max_completion_tokens=100, **CHAT)
        )
        ours = self.lariat("azure", "gpt-4o", AZURE_CLIENT_SECRET="made-up-secret", **self.env)
        self.assert_same(ours, theirs)
        self.assertEqual(self.form()["client_secret"], "made-up-secret")

    def test_a_workload_identity_sends_its_file(self):
        file = self.write("token", "made-up-assertion")
        ours = self.lariat("azure", "gpt-4o", AZURE_FEDERATED_TOKEN_FILE=file, **self.env)
        self.assertEqual(ours.headers["authorization"], "Bearer issued-token")
        self.assertEqual(self.form()["client_assertion"], "made-up-assertion")

    def test_a_token_that_is_about_to_expire_is_renewed(self):
        self.issue_tokens(self.entra, seconds=5)
        self.lariat("azure", "gpt-4o", AZURE_CLIENT_SECRET="made-up-secret", **self.env)
        self.assertGreaterEqual(len(self.entra.token_requests), 2)

    def test_a_wrong_secret_is_reported_in_the_words_of_entra(self):
        self.entra.token_answer = (
            401,
            {"error": "invalid_client", "error_description": "The secret has expired"},
        )
        error = self.lariat_error(
            "azure", "gpt-4o", AZURE_CLIENT_SECRET="made-up-secret", **self.env
        )
        self.assertRegex(error, "Auth: Entra ID gave no token.*The secret has expired")
        self.assertNotIn("made-up-secret", error)
