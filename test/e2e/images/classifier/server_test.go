package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestServer(t *testing.T) {
	s := newServer("../store/kodata")
	const instances = `{"instances": [[1, 2], [-3, -4]]}`

	// The rows run in order against one server.
	for _, row := range []struct {
		name, method, path, body string
		code                     int
		want                     string
	}{
		{"not loaded yet", "POST", "/v1/models/v1:predict", instances, http.StatusNotFound, "no model"},
		{"load", "POST", "/v2/repository/models/v1/load", "", http.StatusOK, ""},
		{"load another", "POST", "/v2/repository/models/v2/load", "", http.StatusOK, ""},
		{"load a missing one", "POST", "/v2/repository/models/v3/load", "", http.StatusBadRequest, "model.json"},
		{"weights decide", "POST", "/v1/models/v1:predict", instances, http.StatusOK, `["high","low"]`},
		{"bias decides", "POST", "/v1/models/v2:predict", instances, http.StatusOK, `["low","low"]`},
		{"too few features", "POST", "/v1/models/v1:predict", `{"instances": [[1]]}`, http.StatusBadRequest, "want 2"},
		{"text", "POST", "/v1/models/v1:predict", `{"instances": ["1,2"]}`, http.StatusBadRequest, "unmarshal"},
		{"only answers count", "GET", "/metrics", "", http.StatusOK, `classifier_predictions_total{model="v1"} 2`},
		{"unload", "POST", "/v2/repository/models/v1/unload", "", http.StatusOK, ""},
		{"unloaded", "POST", "/v1/models/v1:predict", instances, http.StatusNotFound, "no model"},
	} {
		got := httptest.NewRecorder()
		s.ServeHTTP(got, httptest.NewRequest(row.method, row.path, strings.NewReader(row.body)))
		if got.Code != row.code || !strings.Contains(got.Body.String(), row.want) {
			t.Errorf("%s: got %d %q, want %d with %q", row.name, got.Code, got.Body, row.code, row.want)
		}
	}
}

func TestReadModelRefusesBadFiles(t *testing.T) {
	for _, content := range []string{"not JSON", "{}", `{"classes": ["a"], "weights": [[1]]}`} {
		file := filepath.Join(t.TempDir(), "model.json")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readModel(file); err == nil {
			t.Errorf("readModel accepted %s", content)
		}
	}
}
