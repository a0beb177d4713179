package registry

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCredentialsReachTheRegistryOverTLSAndNoError(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch given := r.Header.Get("Authorization"); {
		case given != "Bearer hush" && user+":"+password != "me:hush":
			http.Error(w, "who is "+given+password, http.StatusBadGateway)
		case r.URL.Path == "/schemas/ids/1":
			fmt.Fprint(w, `{"schema":"\"int\""}`)
		default:
			fmt.Fprintf(w, `{"schema":"%s"}`, strings.Repeat(" ", MostSchemaBytes+1))
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	file := func(text []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	url, hush := server.URL, file([]byte("hush\n"))
	authority := file(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	withPassword := func(password string) string { return strings.Replace(url, "//", "//me:"+password+"@", 1) }
	for o, want := range map[Options]string{
		{URL: url, CAFile: authority, Username: "me", Password: "hush"}:   "<nil>",
		{URL: url, CAFile: authority, Username: "me", PasswordFile: hush}: "<nil>",
		{URL: url, CAFile: authority, TokenFile: hush}:                    "<nil>",
		{URL: withPassword("hush"), CAFile: authority}:                    "<nil>",
		{URL: withPassword("hush2"), CAFile: authority}:                   "status 502",
		{URL: url, CAFile: authority, Token: "hush2"}:                     "status 502",
		{URL: withPassword("hush")}:                                       "check registry.ca_file",
	} {
		client, err := New(o)
		if err != nil {
			t.Fatal(err)
		}
		schema, err := client.Schema(t.Context(), 1)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hush") || err == nil && schema.Text != `"int"` {
			t.Errorf("%+v gave %+v and %v", o, schema, err)
		}
		if o.TokenFile != "" {
			if _, err := client.Schema(t.Context(), 2); !errors.Is(err, ErrTooLarge) {
				t.Errorf("a large schema gave %v", err)
			}
		}
	}
}
