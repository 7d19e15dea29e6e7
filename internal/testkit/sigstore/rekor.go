package sigstore

import (
	"crypto"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"net/http"
	"slices"
	"time"

	"github.com/go-openapi/runtime"
	"github.com/sigstore/rekor/pkg/generated/models"
	"github.com/sigstore/rekor/pkg/types"
	_ "github.com/sigstore/rekor/pkg/types/dsse/v0.0.1"         // registers the type
	_ "github.com/sigstore/rekor/pkg/types/hashedrekord/v0.0.1" // registers the type
	"github.com/sigstore/rekor/pkg/util"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/transparency-dev/merkle/rfc6962"
)

type logged struct {
	body, leaf []byte
	time       int64
}

// serveNewEntry validates and canonicalises with Rekor's own code.
func (s *Services) serveNewEntry(w http.ResponseWriter, r *http.Request) error {
	proposed, err := models.UnmarshalProposedEntry(r.Body, runtime.JSONConsumer())
	if err != nil {
		return err
	}
	entry, err := types.CreateVersionedEntry(proposed)
	if err != nil {
		return err
	}
	body, err := types.CanonicalizeEntry(r.Context(), entry)
	if err != nil {
		return err
	}
	leaf := rfc6962.DefaultHasher.HashLeaf(body)
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("ETag", hex.EncodeToString(leaf))
	w.Header().Set("Location", "/api/v1/log/entries/"+hex.EncodeToString(leaf))
	if s.find(hex.EncodeToString(leaf)) >= 0 {
		w.WriteHeader(http.StatusConflict)
		return json.NewEncoder(w).Encode(models.Error{Code: http.StatusConflict, Message: "an equivalent entry already exists"})
	}
	s.entries = append(s.entries, logged{body, leaf, time.Now().Unix()})
	w.WriteHeader(http.StatusCreated)
	return s.describe(w, r, len(s.entries)-1)
}

func (s *Services) serveEntry(w http.ResponseWriter, r *http.Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if index := s.find(r.PathValue("uuid")); index >= 0 {
		return s.describe(w, r, index)
	}
	return errors.New("no such entry")
}

func (s *Services) find(uuid string) int {
	return slices.IndexFunc(s.entries, func(e logged) bool { return hex.EncodeToString(e.leaf) == uuid })
}

func (s *Services) describe(w http.ResponseWriter, r *http.Request, index int) error {
	entry, id := s.entries[index], fmt.Sprintf("%x", logID(s.logKey))
	root, path := prove(s.entries, index)
	signer := must(signature.LoadSigner(s.logKey, crypto.SHA256))
	checkpoint := must(util.CreateAndSignCheckpoint(r.Context(), "rekor.test", 1, uint64(len(s.entries)), root, signer))
	promise := fmt.Appendf(nil, `{"body":%s,"integratedTime":%d,"logID":%q,"logIndex":%d}`, must(json.Marshal(entry.body)), entry.time, id, index)
	return json.NewEncoder(w).Encode(models.LogEntry{hex.EncodeToString(entry.leaf): {
		Body: entry.body, IntegratedTime: &entry.time, LogID: &id, LogIndex: new(int64(index)),
		Verification: &models.LogEntryAnonVerification{
			SignedEntryTimestamp: signWith(s.logKey, promise),
			InclusionProof: &models.InclusionProof{
				Checkpoint: new(string(checkpoint)), Hashes: append([]string{}, path...), RootHash: new(hex.EncodeToString(root)),
				LogIndex: new(int64(index)), TreeSize: new(int64(len(s.entries))),
			},
		},
	}})
}

// prove returns the tree's root, and the audit path of RFC 6962 for one leaf.
func prove(entries []logged, index int) (root []byte, path []string) {
	if len(entries) == 1 {
		return entries[0].leaf, nil
	}
	split := 1 << (bits.Len(uint(len(entries)-1)) - 1)
	left, leftPath := prove(entries[:split], index)
	right, rightPath := prove(entries[split:], index-split)
	if root = rfc6962.DefaultHasher.HashChildren(left, right); index < split {
		return root, append(leftPath, hex.EncodeToString(right))
	}
	return root, append(rightPath, hex.EncodeToString(left))
}
