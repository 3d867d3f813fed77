package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A browser cannot add a header to a link, so a person shows a token once and gets a cookie. That has an
// expiry signed with the token, and so holds on every worker, and ends when the token is changed.

const (
	cookieName = "reckon"
	cookieLife = 12 * time.Hour
)

// SignIn returns the cookie for a token. A proxy's is no person's.
func (g *Guard) SignIn(secret string) (*http.Cookie, error) {
	a := g.accountOf(strings.TrimSpace(secret))
	if a == nil || a.Proxy {
		return nil, g.turnAway()
	}
	expires := time.Now().Add(cookieLife)
	until := strconv.FormatInt(expires.Unix(), 10)
	cookie := g.SignOut()
	cookie.Value = until + "." + a.sign(until)
	cookie.MaxAge = int(cookieLife.Seconds())
	return cookie, nil
}

// SignOut returns the cookie that removes that one.
func (g *Guard) SignOut() *http.Cookie {
	return &http.Cookie{
		Name:     cookieName,
		Path:     "/",
		MaxAge:   -1,
		HttpOnly: true,
		Secure:   strings.HasPrefix(g.config.PublicURL, "https:"),
		SameSite: http.SameSiteLaxMode,
	}
}

func (a *account) sign(until string) string {
	mac := hmac.New(sha256.New, a.digest[:])
	mac.Write([]byte(until))
	return hex.EncodeToString(mac.Sum(nil))
}

func (g *Guard) signedIn(r *http.Request) (found *account) {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return nil
	}
	until, signature, _ := strings.Cut(cookie.Value, ".")
	if expires, err := strconv.ParseInt(until, 10, 64); err != nil || time.Now().Unix() >= expires {
		return nil
	}
	for _, a := range g.accounts {
		if hmac.Equal([]byte(a.sign(until)), []byte(signature)) && !a.Proxy {
			found = a
		}
	}
	return found
}
