package model

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
)

// sign returns an opaque token that holds the reasoning and is valid only under the same bindings,
// such as the model's name. It uses no key and no state, so a token outlives the server that made it.
func sign(reasoning string, bindings ...string) string {
	return base64.StdEncoding.EncodeToString(append(digest(reasoning, bindings), reasoning...))
}

// verify returns the reasoning in a token that sign made with the same bindings.
func verify(token string, bindings ...string) (reasoning string, ok bool) {
	decoded, err := base64.StdEncoding.DecodeString(token)
	if err != nil || len(decoded) < sha256.Size {
		return "", false
	}
	reasoning = string(decoded[sha256.Size:])
	if !bytes.Equal(decoded[:sha256.Size], digest(reasoning, bindings)) {
		return "", false
	}
	return reasoning, true
}

func digest(reasoning string, bindings []string) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", bindings, reasoning))
	return sum[:]
}
