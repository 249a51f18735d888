package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

func TestATokenStandsForItsServiceAccount(t *testing.T) {
	namespace := "story-" + rand.String(8)
	use := func(s *side) (transcript string) {
		s.send(step{Do: "create namespaces/$ns"})
		s.send(step{Do: "create serviceaccounts/a"})
		issue := func(audiences ...string) string {
			body := object{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": object{"audiences": audiences}}
			return at(s.send(step{Do: "create serviceaccounts/a/token", Body: body}).Body, "status.token").(string)
		}
		tokens := map[string]string{"own": issue(), "vault": issue("vault")}
		s.account = func(name string) *rest.Config {
			cfg := rest.AnonymousClientConfig(s.cfg)
			cfg.Transport, cfg.BearerToken = s.cfg.Transport, tokens[name]
			return cfg
		}
		review := func(token string) object {
			return object{"spec": object{"token": token, "audiences": []string{"vault"}}}
		}
		for _, st := range []step{
			{Do: "create selfsubjectreviews", Account: "own", Code: 201, Only: []string{"status"}},
			{Do: "get pods", Account: "own", Code: 403},
			{Do: "get pods", Account: "vault", Code: 401},
			{Do: "create tokenreviews", Body: review(tokens["vault"]), Code: 201, Only: []string{"status"}},
			{Do: "create tokenreviews", Body: review(tokens["own"]), Code: 201, Only: []string{"status.authenticated"}},
		} {
			r := s.send(st)
			require.Equal(t, st.Code, r.Code, "%s: %v", st.Do, r.Body)
			transcript += s.symbols.text(st, r)
		}
		return transcript
	}
	ours := use(fakeSide(t, fake.Options{}, namespace))
	theirs := use(newSide(t, testenv.Real(t), namespace))
	assert.Empty(t, difference(theirs, ours))
}
