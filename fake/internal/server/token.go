package server

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// issuer is also the audience of a token that is meant for the API server.
const issuer = "https://kubernetes.default.svc"

// token is what the server remembers of a bearer token that it issued.
type token struct {
	user      authenticationv1.UserInfo
	audiences []string
	expires   time.Time // or zero
	// boundTo holds the objects that the token does not outlive.
	boundTo map[store.Key]types.UID
}

// AdministratorToken issues a bearer token for the administrator.
func (s *Server) AdministratorToken() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := rand.Text()
	s.tokens[text] = token{user: Administrator(), audiences: []string{issuer}}
	return text
}

// userOf returns whom a token stands for, if it is still valid and is meant for one of the audiences.
func (s *Server) userOf(t token, audiences []string) (nobody authenticationv1.UserInfo, err error) {
	if !t.expires.IsZero() && time.Now().After(t.expires) {
		return nobody, errors.New("service account token has expired")
	}
	if len(t.meantFor(audiences)) == 0 {
		return nobody, fmt.Errorf("token audiences %q is invalid for the target audiences %q", t.audiences, audiences)
	}
	for key, uid := range t.boundTo {
		if obj := s.store.Get(key); obj == nil || obj.GetUID() != uid {
			return nobody, errors.New("service account token has been invalidated")
		}
	}
	return t.user, nil
}

func (t token) meantFor(audiences []string) []string {
	return slices.DeleteFunc(slices.Clone(audiences), func(audience string) bool { return !slices.Contains(t.audiences, audience) })
}

// requestToken serves serviceaccounts/token.
func (c *call) requestToken(request *authenticationv1.TokenRequest) error {
	account, err := c.live()
	if err != nil {
		return err
	}
	if len(request.Spec.Audiences) == 0 {
		request.Spec.Audiences = []string{issuer}
	}
	now, id := metav1.Now().Rfc3339Copy(), string(uuid.NewUUID())
	t := token{
		user: ServiceAccount(c.Namespace, c.Name), audiences: request.Spec.Audiences,
		expires: now.Add(time.Duration(*request.Spec.ExpirationSeconds) * time.Second),
		boundTo: map[store.Key]types.UID{c.key(): account.GetUID()},
	}
	t.user.UID = string(account.GetUID())
	t.user.Extra = map[string]authenticationv1.ExtraValue{"authentication.kubernetes.io/credential-id": {"JTI=" + id}}
	if ref := request.Spec.BoundObjectRef; ref != nil {
		if err := c.bindToken(t, ref); err != nil {
			return err
		}
	}
	text, err := t.encode(id, now.Time, account)
	if err != nil {
		return err
	}
	c.tokens[text] = t
	request.Name, request.UID, request.CreationTimestamp = c.Name, account.GetUID(), now
	request.Status = authenticationv1.TokenRequestStatus{Token: text, ExpirationTimestamp: metav1.NewTime(t.expires)}
	return nil
}

func (c *call) bindToken(t token, ref *authenticationv1.BoundObjectReference) error {
	gvk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	if gvk.Group != "" || !slices.Contains([]string{"Node", "Pod", "Secret"}, gvk.Kind) {
		return apierrors.NewBadRequest(fmt.Sprintf("cannot bind token to object of type %s", gvk))
	}
	key := store.Key{Resource: corev1.Resource(strings.ToLower(ref.Kind) + "s"), Name: ref.Name}
	if ref.Kind != "Node" {
		key.Namespace = c.Namespace
	}
	obj := c.store.Get(key)
	if obj == nil {
		return apierrors.NewNotFound(key.Resource, ref.Name)
	}
	if ref.UID != "" && ref.UID != obj.GetUID() {
		return apierrors.NewConflict(schema.GroupResource{Resource: ref.Kind}, ref.Name, fmt.Errorf(
			"the UID in the bound object reference (%s) does not match the UID in record. The object might have been deleted and then recreated", ref.UID))
	}
	t.boundTo[key] = obj.GetUID()
	return nil
}

// encode gives the token the form of a JWT, since clients read its claims. Its signature is only
// random: the server knows its own tokens, and publishes no key with which others could check one.
func (t token) encode(id string, issued time.Time, account kind.Object) (string, error) {
	claims, err := json.Marshal(map[string]any{
		"iss": issuer, "sub": t.user.Username, "aud": t.audiences, "jti": id,
		"iat": issued.Unix(), "nbf": issued.Unix(), "exp": t.expires.Unix(),
		"kubernetes.io": map[string]any{
			"namespace":      account.GetNamespace(),
			"serviceaccount": map[string]any{"name": account.GetName(), "uid": account.GetUID()},
		},
	})
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256"}`)) + "." + encode(claims) + "." + encode([]byte(rand.Text())), err
}

func (s *Server) reviewToken(spec authenticationv1.TokenReviewSpec) authenticationv1.TokenReviewStatus {
	t, issued := s.tokens[spec.Token]
	if !issued {
		return authenticationv1.TokenReviewStatus{Error: "invalid bearer token"}
	}
	if len(spec.Audiences) == 0 {
		spec.Audiences = []string{issuer}
	}
	who, err := s.userOf(t, spec.Audiences)
	if err != nil {
		return authenticationv1.TokenReviewStatus{Error: fmt.Sprintf("[invalid bearer token, %v]", err)}
	}
	return authenticationv1.TokenReviewStatus{Authenticated: true, User: who, Audiences: t.meantFor(spec.Audiences)}
}
