package sign

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"

	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"

	"github.com/everyarch/everyarch/images/signature"
)

// Log is a Rekor transparency log with the v1 API, the only one whose receipts a legacy signature can carry.
type Log struct{ URL *url.URL }

const entryVersion = "0.0.1"

type content struct {
	Content []byte `json:"content"`
}

type hashedRekord struct {
	Data struct {
		Hash struct {
			Algorithm string `json:"algorithm"`
			Value     string `json:"value"`
		} `json:"hash"`
	} `json:"data"`
	Signature struct {
		content
		PublicKey content `json:"publicKey"`
	} `json:"signature"`
}

type dsseRecord struct {
	ProposedContent struct {
		Envelope  string   `json:"envelope"`
		Verifiers [][]byte `json:"verifiers"`
	} `json:"proposedContent"`
}

type envelope struct {
	PayloadType string              `json:"payloadType"`
	Payload     []byte              `json:"payload"`
	Signatures  []map[string][]byte `json:"signatures"`
}

func signerPEM(seal signature.Seal) []byte {
	if len(seal.Chain) == 0 {
		return seal.Key.PEM()
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: seal.Chain[0].Raw})
}

func (l *Log) recordPayload(ctx context.Context, payload []byte, seal signature.Seal) (*protorekor.TransparencyLogEntry, error) {
	var spec hashedRekord
	spec.Data.Hash.Algorithm, spec.Data.Hash.Value = "sha256", fmt.Sprintf("%x", sha256.Sum256(payload))
	spec.Signature.Content, spec.Signature.PublicKey.Content = seal.Signature, signerPEM(seal)
	return record(ctx, l, "hashedrekord", spec)
}

func (l *Log) recordStatement(ctx context.Context, statement []byte, seal signature.Seal) (*protorekor.TransparencyLogEntry, error) {
	text, err := json.Marshal(envelope{signature.EnvelopeType, statement, []map[string][]byte{{"sig": seal.Signature}}})
	if err != nil {
		return nil, err
	}
	var spec dsseRecord
	spec.ProposedContent.Envelope, spec.ProposedContent.Verifiers = string(text), [][]byte{signerPEM(seal)}
	return record(ctx, l, "dsse", spec)
}

func record[T hashedRekord | dsseRecord](ctx context.Context, log *Log, kind string, spec T) (*protorekor.TransparencyLogEntry, error) {
	body, err := json.Marshal(struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Spec       T      `json:"spec"`
	}{entryVersion, kind, spec})
	if err != nil {
		return nil, err
	}
	entries := log.URL.JoinPath("api/v1/log/entries")
	reply, err := call[map[string]logEntry](ctx, request{url: entries, body: body})
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusConflict {
		// An earlier run made the same signature.
		reply, err = call[map[string]logEntry](ctx, request{url: entries.JoinPath(path.Base(refused.location))})
	}
	if err != nil {
		return nil, fmt.Errorf("writing to the transparency log: %w", err)
	}
	for _, entry := range reply {
		if entry.Verification.SignedEntryTimestamp != nil && entry.Verification.InclusionProof.Checkpoint != "" {
			return entry.receipt(kind), nil
		}
	}
	return nil, fmt.Errorf("the transparency log %s gave no proof of the entry; it must speak Rekor's v1 API", log.URL.Host)
}

type logEntry struct {
	Body                     []byte
	IntegratedTime, LogIndex int64
	LogID                    hexBytes
	Verification             struct {
		SignedEntryTimestamp []byte
		InclusionProof       struct {
			Checkpoint         string
			Hashes             []hexBytes
			LogIndex, TreeSize int64
			RootHash           hexBytes
		}
	}
}

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

func (e logEntry) receipt(kind string) *protorekor.TransparencyLogEntry {
	given := e.Verification.InclusionProof
	proof := &protorekor.InclusionProof{
		LogIndex: given.LogIndex, TreeSize: given.TreeSize, RootHash: given.RootHash,
		Checkpoint: &protorekor.Checkpoint{Envelope: given.Checkpoint},
	}
	for _, hash := range given.Hashes {
		proof.Hashes = append(proof.Hashes, hash)
	}
	return &protorekor.TransparencyLogEntry{
		LogIndex: e.LogIndex, LogId: &protocommon.LogId{KeyId: e.LogID}, IntegratedTime: e.IntegratedTime,
		KindVersion:       &protorekor.KindVersion{Kind: kind, Version: entryVersion},
		CanonicalizedBody: e.Body, InclusionProof: proof,
		InclusionPromise: &protorekor.InclusionPromise{SignedEntryTimestamp: e.Verification.SignedEntryTimestamp},
	}
}
