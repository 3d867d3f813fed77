package redact_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/text/redact"
)

func TestSecretsAreReplacedInEachForm(t *testing.T) {
	r := redact.New("short", "abcdefgh", "efghijkl", "pa\"ss/word\n")
	for in, want := range map[string]string{
		"short abcdefg": "short abcdefg",
		"abcde\n[… 9 bytes left out …]\nhijkl.": "[redacted]\n[… 9 bytes left out …]\n[redacted].",
		"x abcdefghijkl y":                      "x [redacted] y",
		`pa"ss/word, pa\"ss/word`:               "[redacted], [redacted]",
		"postgres://u:pa%22ss%2Fword@db":        "postgres://u:[redacted]@db",
	} {
		if got := r.String(in); got != want {
			t.Errorf("%q: got %q, want %q", in, got, want)
		}
	}
}

func TestGrowingTextNeverShowsWhatIsLaterRedacted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[xy]{8,10}`), 1, 3).Draw(t, "secrets")
		whole := strings.Join(rapid.SliceOf(rapid.SampledFrom(append([]string{"x", "y", " "}, secrets...))).Draw(t, "text"), "") + "."
		r := redact.New(secrets...)
		var shown, safe, held string
		for piece := range slices.Chunk([]byte(whole), rapid.IntRange(1, 12).Draw(t, "piece")) {
			safe, held = r.Cut(held + string(piece))
			shown += safe
		}
		if shown != r.String(whole) || strings.Contains(shown, secrets[0]) {
			t.Fatalf("ended as %q, and in one piece as %q", shown, r.String(whole))
		}
	})
}

func TestOnlyAddedSecretsThatFellOutOfUseAreForgotten(t *testing.T) {
	r := redact.New("fixed-secret")
	r.Add("stale-secret")
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 300 {
				r.Add(fmt.Sprintf("tenant-%d-%d", worker, i))
				r.Add("active-secret")
				r.String("text")
			}
		})
	}
	group.Wait()
	if got := r.String("fixed-secret active-secret stale-secret"); got != "[redacted] [redacted] stale-secret" {
		t.Error(got)
	}
}

func TestOrdinarySettingsAreNotSecrets(t *testing.T) {
	for name, value := range map[string]string{
		"NODE_ENV": "production", "DB_HOST": "localhost", "AWS_REGION": "eu-central-1", "Content-Type": "application/json",
		"MODEL": "text-embedding-3-small", "BASE_URL": "https://api.example.com/v1?format=markdown", "AUTH_MODE": "password",
		"GIT_AUTHOR_NAME": "Ada Lovelace", "TOKENIZER": "sentencepiece", "PWD": "/home/someone", "TOKEN_FILE": "tokens/github",
		"GOOGLE_APPLICATION_CREDENTIALS": "/etc/service.json", "DATA": "/tmp/a8f3k29dk3ls0/data", "X-GitHub-Api-Version": "2022-11-28",
		"CLASS": "internationalization", "DATABASE_URL": "postgres://app@localhost/shop",
		"AUTH_DB": "production", "SECRETS_ENV": "production", "AUTH_STRATEGY": "password", "SORT_KEY": "created_at",
		"PROXY_BYPASS": "localhost", "JDBC": "jdbc:mysql://application@db/shop", "PROFILE": "https://example.com:8443/users/@me",
		"QUERY": "sort_key=created_at", "CONTACT": "mailto:operations@example.com",
	} {
		if got := redact.Secrets(name, value); len(got) > 0 {
			t.Errorf("%s=%s has the secrets %q", name, value, got)
		}
	}
}

func TestSecretIsKnownByItsNameOrItsShape(t *testing.T) {
	for _, c := range []struct{ name, value, secret string }{
		{"API_KEY", "open sesame now", "open sesame now"},
		{"PGPASSWORD", "swordfish", "swordfish"},
		{"apiToken", "swordfish", "swordfish"},
		{"AWS_SECRET_ACCESS_KEY", "/abcdefg+hijk", "/abcdefg+hijk"},
		{"Authorization", "Bearer abcdefgh", "abcdefgh"},
		{"DATABASE_URL", "postgres://app:swordfish@db/shop", "swordfish"},
		{"SEARCH", "https://example.com/?q=1&api_key=swordfish", "swordfish"},
		{"CONNECTION", "Server=db;Password=swordfish;", "swordfish"},
		{"HEADERS", `{"Authorization": "Bearer swordfish"}`, "swordfish"},
		{"DATABASE_URL", "app:Summer-2024!@tcp(db:3306)/shop", "Summer-2024!"},
		{"DATABASE_URL", "jdbc:mysql://app:Summer-2024x@db/shop", "Summer-2024x"},
		{"DATABASE_URL", "postgres://app:Summer#2024x@db/shop", "Summer#2024x"},
		{"DATABASE_URL", "postgres://app:Summer%x2024@db/shop", "Summer%x2024"},
		{"DATABASE_URL", "postgres://app:Summer%232024x@db/shop", "Summer#2024x"},
		{"DATABASE_URL", "postgres://app@eu:Summer@2024x@db/shop?owner=a@b", "Summer@2024x"},
		{"DB_CONN", "host=db password='Summer 2024x'", "Summer 2024x"},
		{"DB_CONN", `host=db user= password="Summer 2024x"`, "Summer 2024x"},
		{"CONN", "Server=x;Password = Summer-2024x", "Summer-2024x"},
		{"CONN", "Server=x;Password=Summer 2024x;Port=1", "Summer 2024x"},
		{"DBPASS", "Summer-2024x", "Summer-2024x"},
		{"SMTPPASS", "Summer-2024x", "Summer-2024x"},
		{"PASSWORD_DB", "swordfish", "swordfish"},
		{"SECRET_DB", "Summer-2024x", "Summer-2024x"},
		{"GITHUB", "ghp_abcdefgh", "ghp_abcdefgh"},
		{"OTHER", "9f86d081884c7d65", "9f86d081884c7d65"},
	} {
		if got := redact.Secrets(c.name, c.value); !slices.Contains(got, c.secret) {
			t.Errorf("%s=%s has the secrets %q", c.name, c.value, got)
		}
	}
}
