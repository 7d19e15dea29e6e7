package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/everyarch/everyarch/internal/memo"
)

const (
	formType = "application/x-www-form-urlencoded"
	// defaultTokenLife is the token spec's, for a service that states none.
	defaultTokenLife = 60
)

// challenge is how a registry wants clients to log in. Without a realm, that is basic authentication.
type challenge struct{ realm, service string }

// challengePart matches a scheme, or a parameter with a quoted or a bare value.
var challengePart = regexp.MustCompile(`([\w-]+)(?:\s*(=)\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?`)

// parseChallenge reads WWW-Authenticate headers, and prefers a token to a password.
func parseChallenge(headers []string) *challenge {
	var found challenge
	var scheme string
	var basic bool
	for _, part := range challengePart.FindAllStringSubmatch(strings.Join(headers, ","), -1) {
		word, value := strings.ToLower(part[1]), strings.ReplaceAll(part[3], `\`, "")+part[4]
		switch {
		case part[2] == "":
			scheme, basic = word, basic || word == "basic"
		case scheme == "bearer" && word == "realm":
			found.realm = value
		case scheme == "bearer" && word == "service":
			found.service = value
		}
	}
	if found.realm == "" && !basic {
		return nil
	}
	return &found
}

// learnChallenge heeds only the registry itself: a host that it redirected to may not ask for its credentials.
func (h *host) learnChallenge(base *url.URL, r reply) bool {
	asked := parseChallenge(r.Header.Values("WWW-Authenticate"))
	if asked == nil || !sameOrigin(base, r.Request.URL) {
		return false
	}
	h.challenge.Store(asked)
	return true
}

// grant is the value of an Authorization header.
type grant struct {
	header  string
	login   login
	renewAt time.Time
	// renew makes the next request fetch another token. It is nil for what cannot be renewed.
	renew func()
}

// tokenSlot holds the current token for some scopes.
type tokenSlot struct {
	generation atomic.Int64
	tokens     memo.Map[int64, *grant]
}

func (r *repository) authorize(ctx context.Context, base *url.URL, mountFrom string, shared bool) (*grant, error) {
	asked := r.host.challenge.Load()
	if asked == nil {
		return &grant{}, nil
	}
	as, err := r.host.client.logins.lookup(ctx, r.host.name, r.name)
	switch {
	case err != nil:
		return nil, err
	case as.RegistryToken != "":
		return &grant{header: "Bearer " + as.RegistryToken, login: as}, nil
	case asked.realm == "" && as.Password == "":
		return &grant{}, nil
	case asked.realm == "":
		return &grant{header: "Basic " + as.basic(), login: as}, nil
	}
	scopes := []string{r.scope}
	if mountFrom != "" {
		scopes = append(scopes, "repository:"+mountFrom+":pull")
	}
	slot := &tokenSlot{}
	if shared {
		slot = r.host.tokens.ensure(strings.Join(scopes, " "), slot)
	}
	return slot.current(ctx, func() (token *grant, err error) {
		err = r.host.retry(ctx, func() error {
			token, err = r.host.fetchToken(ctx, base, *asked, as, scopes)
			return err
		})
		if err != nil {
			return nil, final(fmt.Errorf("getting a token: %w", err))
		}
		return token, nil
	})
}

// current returns a token that is not about to expire.
func (s *tokenSlot) current(ctx context.Context, fetch func() (*grant, error)) (*grant, error) {
	for renewed := false; ; renewed = true {
		generation := s.generation.Load()
		token, err := s.tokens.Do(ctx, generation, func() (*grant, error) {
			token, err := fetch()
			if err == nil {
				token.renew = func() { s.generation.CompareAndSwap(generation, generation+1) }
			}
			return token, err
		})
		if err != nil || renewed || time.Now().Before(token.renewAt) {
			return token, err
		}
		token.renew()
	}
}

func (h *host) fetchToken(ctx context.Context, base *url.URL, asked challenge, as login, scopes []string) (*grant, error) {
	realm, err := base.Parse(asked.realm)
	if err != nil {
		return nil, refusal("the registry names a token service whose address is not valid")
	}
	if err := h.client.mayVisit(base, realm); err != nil {
		return nil, err
	}
	req, authorization, query := request{method: http.MethodGet}, "", realm.Query()
	if asked.service != "" {
		query.Set("service", asked.service)
	}
	if as.IdentityToken != "" {
		query.Set("grant_type", "refresh_token")
		query.Set("refresh_token", as.IdentityToken)
		query.Set("client_id", "everyarch")
		query.Set("scope", strings.Join(scopes, " "))
		req = request{method: http.MethodPost}.with(formType, []byte(query.Encode()))
	} else {
		query["scope"] = scopes
		realm.RawQuery = query.Encode()
		if as.Password != "" {
			authorization = "Basic " + as.basic()
		}
	}
	reply, err := h.exchange(ctx, realm, req, authorization)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode != http.StatusOK {
		return nil, tokenFailure(reply.failure(as))
	}
	body, err := reply.read()
	if err != nil {
		return nil, err
	}
	var answer struct {
		Token       string
		AccessToken string      `json:"access_token"`
		ExpiresIn   json.Number `json:"expires_in"`
	}
	if json.Unmarshal(body, &answer) != nil || answer.Token+answer.AccessToken == "" {
		return nil, refusal("the answer of " + realm.Host + " holds no token; check whether a proxy or a login portal is in the way")
	}
	seconds, _ := answer.ExpiresIn.Int64()
	life := time.Duration(min(cmp.Or(max(seconds, 0), defaultTokenLife), 24*60*60)) * time.Second
	return &grant{header: "Bearer " + cmp.Or(answer.Token, answer.AccessToken), login: as, renewAt: time.Now().Add(life * 4 / 5)}, nil
}

// tokenFailure keeps a token service's 404 from passing for missing content.
func tokenFailure(failure *statusError) error {
	if failure.status == http.StatusNotFound {
		return refusal(failure.Error())
	}
	return failure
}
