package proof_test

import (
	"encoding/json"
	"testing"

	"github.com/reckon/reckon/internal/durable/proof"
)

func TestVerdictNeedsAGround(t *testing.T) {
	if proof.NothingHappened(proof.Ground{}).Proven() {
		t.Error("an empty ground proved something")
	}
}

func TestVerdictIsStoredAsInRelease1(t *testing.T) {
	type result struct {
		Harmless proof.Nothing `json:"harmless,omitzero"`
	}
	for stored, verdict := range map[string]proof.Nothing{
		`{"harmless":true}`: proof.NothingHappened(proof.Rejected),
		`{}`:                {},
	} {
		written, err := json.Marshal(result{verdict})
		if err != nil || string(written) != stored {
			t.Errorf("wrote %s, %v; want %s", written, err, stored)
		}
		var read result
		err = json.Unmarshal([]byte(stored), &read)
		if err != nil || read.Harmless.Proven() != verdict.Proven() {
			t.Errorf("read %s as %+v, %v", stored, read, err)
		}
	}
}
