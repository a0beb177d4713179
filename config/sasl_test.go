package config

import (
	"strings"
	"testing"
)

func TestTheSettingsOfATokenAreChecked(t *testing.T) {
	const bearer, client = "mechanism: oauthbearer, ", "token_url: 'https://id.example/token', client_id: a, "
	for settings, want := range map[string]string{
		bearer + client + "client_secret_file: f, scopes: [kafka]":   "",
		bearer + "token_file: f, extensions: [logicalCluster=lkc-1]": "",
		`mechanism: OAUTHBEARER, token_command: sign --name "a b"`:   "",
		bearer: "exactly one of",
		bearer + "token_file: f, token_command: c": "exactly one of",
		bearer + "token_file: f, username: ann":    "no sasl.username",
		bearer + "token_file: f, scopes: [kafka]":  "sasl.token_url: is needed",
		bearer + client: "OTSTREAM_SASL_CLIENT_SECRET",
		bearer + client + "client_secret: sesame":                         "a client secret is not taken from here",
		bearer + "token_url: 'ann:sesame@host', client_secret_file: f":    "https://host/path",
		bearer + "token_url: 'https://id.example', client_secret_file: f": "sasl.client_id: is needed",
		bearer + `token_command: sign "sesame`:                            "a quote",
		bearer + "token_file: f, extensions: [a=b, sesame]":               "item 2",
		bearer + "token_file: f, extensions: [auth=sesame]":               "item 1",
		bearer + `token_file: f, extensions: ["a=b\x01c=d"]`:              "item 1",
		"token_file: f": "must be oauthbearer",
	} {
		_, err := Load(Sources{File: writeFile(t, "sasl: {"+settings+"}")})
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame")) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
