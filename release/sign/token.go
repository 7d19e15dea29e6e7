package sign

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// TokenSource returns an OIDC token for the audience "sigstore".
type TokenSource func(context.Context) (string, error)

// FixedToken returns a token that the CI system has put into the job, as GitLab does.
func FixedToken(token string) TokenSource {
	return func(context.Context) (string, error) { return strings.TrimSpace(token), nil }
}

// GitHubToken asks GitHub Actions for a new token each time, since one may not outlast the build.
func GitHubToken(requestURL, requestToken string) TokenSource {
	return func(ctx context.Context) (string, error) {
		address, err := ParseServiceURL(requestURL)
		if err != nil {
			return "", fmt.Errorf("the address for token requests: %w", err)
		}
		query := address.Query()
		query.Set("audience", "sigstore")
		address.RawQuery = query.Encode()
		reply, err := call[struct{ Value string }](ctx, request{url: address, bearer: requestToken})
		return reply.Value, err
	}
}

// token holds claims that only the certificate authority verifies.
type token struct {
	raw string

	Issuer  string  `json:"iss"`
	Subject string  `json:"sub"`
	Email   string  `json:"email"`
	Expiry  float64 `json:"exp"`
	// GitHub's claims, then GitLab's.
	Repository           string `json:"repository"`
	RepositoryVisibility string `json:"repository_visibility"`
	Project              string `json:"project_path"`
	ProjectVisibility    string `json:"project_visibility"`
}

func parseToken(raw string) (token, error) {
	parsed := token{raw: raw}
	if parts := strings.Split(raw, "."); len(parts) == 3 {
		claims, err := base64.RawURLEncoding.DecodeString(parts[1])
		if err == nil && json.Unmarshal(claims, &parsed) == nil && parsed.challenge() != "" {
			if expiry := time.Unix(int64(parsed.Expiry), 0); parsed.Expiry != 0 && time.Since(expiry) > time.Minute {
				return token{}, fmt.Errorf("the job's OIDC token expired at %s; get one just before signing", expiry.UTC().Format(time.RFC3339))
			}
			return parsed, nil
		}
	}
	return token{}, errors.New("the job's OIDC token is not a JWT with a subject")
}

// challenge is what Fulcio wants signed, as proof that we hold the key.
func (t token) challenge() string { return cmp.Or(t.Email, t.Subject) }

func (t token) holder() string { return cmp.Or(t.Repository, t.Project, t.challenge()) }

func (t token) isPublic() bool {
	return cmp.Or(t.RepositoryVisibility, t.ProjectVisibility) == "public"
}
