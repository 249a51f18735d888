package carry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

const (
	namePrefix = "kconverge-recreate-"
	dataKey    = "values"
	// subjectKey tells a person which object the values are of.
	subjectKey = "kconverge/values-of"
)

// Store is the one ConfigMap or Secret that can hold the values of one object. Its errors wrap a
// *cluster.Refusal and are never one themselves, since they are not about that object.
type Store struct {
	cluster *cluster.Cluster
	at      cluster.Address
	subject string
	// IsInUse is true if the caller knows that values were stored.
	IsInUse bool
}

// StoreFor returns the Store of an object, which is the same in each of its API versions.
func StoreFor(c *cluster.Cluster, id intent.Identity) Store {
	kind := id.Kind.GroupKind()
	sum := sha256.Sum256([]byte(strings.Join([]string{kind.Group, kind.Kind, id.Namespace, id.Name}, "/")))
	at := cluster.Address{
		Kind: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, Resource: "configmaps",
		// Whoever can write the store chooses values of the new object. For a cluster-scoped one, that
		// must be an administrator.
		Namespace: cmp.Or(id.Namespace, metav1.NamespaceSystem),
		Name:      namePrefix + hex.EncodeToString(sum[:10]),
	}
	if kind == kinds.Secret {
		at.Kind.Kind = "Secret"
		at.Resource = "secrets"
	}
	return Store{cluster: c, at: at, subject: kind.String() + " " + id.Name}
}

// Name returns the name of the ConfigMap or Secret.
func (s Store) Name() string { return s.at.Name }

func (s Store) String() string {
	return fmt.Sprintf("the %s %s/%s", s.at.Kind.Kind, s.at.Namespace, s.at.Name)
}

// Rights says what a role must allow.
func (s Store) Rights() string {
	return fmt.Sprintf("get, create and delete on %s in the namespace %q", s.at.Resource, s.at.Namespace)
}

// Load returns nil if nothing is stored.
func (s Store) Load(ctx context.Context) (*Values, error) {
	stored, err := s.find(ctx)
	if stored == nil {
		return nil, err
	}
	values, err := s.valuesIn(stored)
	if err != nil {
		return nil, fmt.Errorf("cannot read the values that a recreate has stored in %s: %w; to go on without them, delete it", s, err)
	}
	return &values, nil
}

// Check finds out whether the values could be stored and later removed. It changes nothing.
func (s Store) Check(ctx context.Context, values Values) error {
	if err := s.save(ctx, values, true); err != nil {
		return err
	}
	if refusal := s.cluster.CheckRight(ctx, "delete", s.at); refusal != nil {
		return s.failed(refusal)
	}
	return nil
}

// Save stores the values.
func (s Store) Save(ctx context.Context, values Values) error {
	return s.save(ctx, values, false)
}

func (s Store) save(ctx context.Context, values Values, dryRun bool) error {
	stored, refusal := s.cluster.Get(ctx, s.at)
	switch {
	case refusal == nil:
		return s.overwrite(ctx, stored, values, dryRun)
	case refusal.IsNotFound():
		return s.write(ctx, nil, values, dryRun)
	default:
		return s.failed(refusal)
	}
}

// Refresh is Save for values that are stored already. It does not bring back ones that were removed, and
// leaves those of another intent's recreate.
func (s Store) Refresh(ctx context.Context, in *intent.Intent, values Values) error {
	stored, err := s.find(ctx)
	if stored == nil {
		return err
	}
	if before, err := s.valuesIn(stored); err == nil && !before.AreFor(in) {
		return nil
	}
	return s.overwrite(ctx, stored, values, false)
}

// Remove deletes what is stored.
func (s Store) Remove(ctx context.Context) error {
	return s.RemoveUnless(ctx, func(Values) bool { return false })
}

// RemoveUnless deletes what is stored, unless another caller's recreate needs it.
func (s Store) RemoveUnless(ctx context.Context, areAnothers func(Values) bool) error {
	stored, err := s.find(ctx)
	if stored == nil {
		return err
	}
	// Values that cannot be read are of use to nobody.
	if values, err := s.valuesIn(stored); err == nil && areAnothers(values) {
		return nil
	}
	read := cluster.Revision{UID: types.UID(jsonval.String(stored, "metadata", "uid"))}
	if refusal := s.cluster.Delete(ctx, s.at, read, metav1.DeletePropagationBackground); refusal != nil && !refusal.IsNotFound() {
		return s.failed(refusal)
	}
	return nil
}

// find returns nil if nothing is stored. A role that may not read the store has stored nothing, unless
// it is known to have lost that right since.
func (s Store) find(ctx context.Context) (map[string]any, error) {
	stored, refusal := s.cluster.Get(ctx, s.at)
	if refusal == nil || refusal.IsNotFound() || (refusal.Reason == cluster.Denied && !s.IsInUse) {
		return stored, nil
	}
	return nil, s.failed(refusal)
}

func (s Store) overwrite(ctx context.Context, stored map[string]any, values Values, dryRun bool) error {
	if before, err := s.valuesIn(stored); err == nil && before.equal(values) {
		return nil
	}
	return s.write(ctx, stored, values, dryRun)
}

// write replaces the stored revision, or creates the store if that is nil.
func (s Store) write(ctx context.Context, stored map[string]any, values Values, dryRun bool) error {
	text, err := values.encode()
	if err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	if s.isSecret() {
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	metadata := map[string]any{"name": s.at.Name, "namespace": s.at.Namespace, "annotations": map[string]any{subjectKey: s.subject}}
	if len(values.storeOwners) > 0 {
		metadata["ownerReferences"] = values.storeOwners
	}
	request := engine.Request{Method: engine.Create, Body: map[string]any{
		"apiVersion": "v1", "kind": s.at.Kind.Kind, "metadata": metadata, "data": map[string]any{dataKey: text},
	}}
	if stored != nil {
		request.Method = engine.Update
		metadata["resourceVersion"] = jsonval.Get(stored, "metadata", "resourceVersion")
	}
	_, refusal := s.cluster.Write(ctx, s.at, cluster.Write{Request: request, Manager: values.Manager, Creates: stored == nil, DryRun: dryRun})
	if refusal != nil {
		return s.failed(refusal)
	}
	return nil
}

func (s Store) valuesIn(stored map[string]any) (Values, error) {
	text := jsonval.String(stored, "data", dataKey)
	if s.isSecret() {
		// The server has checked the encoding.
		plain, _ := base64.StdEncoding.DecodeString(text)
		text = string(plain)
	}
	return decode(text)
}

func (s Store) isSecret() bool { return s.at.Kind.GroupKind() == kinds.Secret }

func (s Store) failed(refusal *cluster.Refusal) error {
	if s.isSecret() && refusal.FromServer() {
		refusal = refusal.WithMessage("the server's message is withheld, because admission may quote the values")
	}
	return fmt.Errorf("%s: %w", s, refusal)
}
