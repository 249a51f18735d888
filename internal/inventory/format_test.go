package inventory

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/annotations"
)

// goldenInventory is one as a release stored it. Entries are only ever added.
type goldenInventory struct {
	Stored   string
	Document json.RawMessage
}

func readGolden[T any](t testing.TB, name string) (all []T) {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &all))
	require.NotEmpty(t, all)
	return all
}

func pack(document string) string {
	text, _ := format.Pack([]byte(document))
	return text
}

func TestInventoriesOfVersion1AreReadWhole(t *testing.T) {
	for _, golden := range readGolden[goldenInventory](t, "inventories-v1.json") {
		inv, err := Decode(golden.Stored)
		require.NoError(t, err)
		stored, err := inv.Encode()
		require.NoError(t, err)
		document, err := format.Unpack(stored)
		require.NoError(t, err)
		assert.JSONEq(t, string(golden.Document), string(document))
	}
}

func TestBadInventoriesAreNeverEmptyOnes(t *testing.T) {
	listing := func(entries ...string) string {
		return pack(`{"id":"0123456789abcdef0123","members":[{` + strings.Join(entries, "},{") + `}]}`)
	}
	const secret = `"kind":"Secret","name":"a","version":"v1"`
	_, err := Decode(listing(secret))
	require.NoError(t, err)

	for want, texts := range map[string][]string{
		"no version":      {""},
		"later release":   {"2" + listing(secret)[1:]},
		"unpacks to more": {pack(strings.Repeat(" ", format.UnpackedBytes) + "{}")},
		"longer than":     {"1:" + strings.Repeat("A", format.StoredBytes)},
		"not a list of members": {
			pack("null"), pack("[]"), pack(`{"id":"0123456789abcdef0123"}`), pack(`{"members":[]}`),
			listing(secret + `,"protected":true`), listing(secret + `,"name":"b"`), listing(secret + `,"deletionGroup":"1"`),
		},
		"entry 2 is invalid or repeated": {listing(secret, secret), listing(secret, `"kind":"Secret","name":"a","version":"v2"`)},
		"entry 1 is invalid": {
			listing(`"name":"a","version":"v1"`), listing(`"kind":"Secret","version":"v1"`), listing(`"kind":"Secret","name":"a"`),
			listing(`"kind":"Secret","name":"..","version":"v1"`), listing(`"kind":"Secret","name":"a","version":"apps/v1"`),
			listing(secret + `,"namespace":"a/b"`), listing(secret + `,"group":"a/b"`), listing(secret + `,"deletionStrategy":"later"`),
		},
		"invalid namespace": {pack(`{"id":"0123456789abcdef0123","movedFrom":["../x"],"members":[]}`)},
		"invalid set":       {pack(`{"id":"0123456789abcdef0123","adopted":{"../x":false},"members":[]}`)},
	} {
		for i, text := range texts {
			_, err := Decode(text)
			assert.ErrorContains(t, err, want, "text %d", i)
		}
	}
}

// inventoryOfSize spreads its members over 8 kinds and 500 namespaces.
func inventoryOfSize(members int, name func() string) *Inventory {
	inv := &Inventory{Header: Header{ID: "0123456789abcdef0123"}, Entries: map[Key]Entry{}}
	for i := range members {
		key := Key{
			Group: "monitoring.platform.example.com", Kind: fmt.Sprint("PrometheusAlertingRule", i%8),
			Namespace: fmt.Sprint("tenant-production-europe-west-", i%500), Name: name(),
		}
		inv.Entries[key] = Entry{Key: key, Version: "v1alpha1", Deletion: Deletion{DeletionGroup: i % 3, Instance: true}}
	}
	return inv
}

func TestInventorySizes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	randomName := func(length int) func() string {
		const alphabet = "abcdefghijklmnopqrstuvwxyz0123456789"
		return func() string {
			name := make([]byte, length)
			for i := range name {
				name[i] = alphabet[random.IntN(len(alphabet))]
			}
			return string(name)
		}
	}
	generatedName := func() string {
		return fmt.Sprintf("checkout-service-canary-alerting-rules-%016x%016x", random.Uint64(), random.Uint64())
	}
	for name, inv := range map[string]*Inventory{
		"10,000 names of 63 random characters":               inventoryOfSize(10_000, randomName(63)),
		"10,000 names with a long hash, all of them renamed": inventoryOfSize(20_000, generatedName),
	} {
		stored, err := inv.Encode()
		require.NoError(t, err, name)
		t.Logf("%s: %d bytes", name, len(stored))
		read, err := Decode(stored)
		require.NoError(t, err)
		assert.Equal(t, inv.Digest(), read.Digest())
	}

	_, err := inventoryOfSize(10_000, randomName(253)).Encode()
	assert.ErrorContains(t, err, "split the set")
}

func TestDigestCoversAllButVersionsAndOrder(t *testing.T) {
	base := Entry{Key: Key{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}, Version: "v1"}
	seen := map[Digest]bool{0: true, Digest(0).Add(base): true}
	for i, edit := range []func(*Entry){
		func(e *Entry) { e.Group = "x" }, func(e *Entry) { e.Kind = "x" }, func(e *Entry) { e.Namespace = "x" }, func(e *Entry) { e.Name = "x" },
		func(e *Entry) { e.DeletionGroup = 1 }, func(e *Entry) { e.Strategy = annotations.Orphan },
		func(e *Entry) { e.Instance = true }, func(e *Entry) { e.Paused = true }, func(e *Entry) { e.OwnStrategy = true },
	} {
		edited := base
		edit(&edited)
		digest := Digest(0).Add(edited)
		assert.False(t, seen[digest], "edit %d", i)
		seen[digest] = true

		edited.Version = "v2"
		assert.Equal(t, digest.Add(base), Digest(0).Add(base).Add(edited))
	}
}

func FuzzInventory(f *testing.F) {
	for _, golden := range readGolden[goldenInventory](f, "inventories-v1.json") {
		f.Add(golden.Stored)
		f.Add(string(golden.Document))
	}
	f.Fuzz(func(t *testing.T, input string) {
		// Mutating a compressed stream seldom gets past its checksum.
		for _, text := range []string{input, pack(input)} {
			inv, err := Decode(text)
			if err != nil {
				continue
			}
			stored, err := inv.Encode()
			require.NoError(t, err)
			again, err := Decode(stored)
			require.NoError(t, err)
			require.Equal(t, inv.Entries, again.Entries)
		}
	})
}

// The key "inventory" stays as format 1 has it, so that a release without notes still reads it.
func TestNotesStandUnderAKeyOfTheirOwn(t *testing.T) {
	plain := &Inventory{Header: Header{ID: NewID(Key{}, "m", "")}, Entries: map[Key]Entry{}}
	withNotes := *plain
	withNotes.Notes = Notes{RetiredFinalizers: []string{"example.com/old"}, RefersToParent: true}
	text, err := plain.Encode()
	require.NoError(t, err)

	data, err := withNotes.InData(map[string]any{"later": "kept"})
	require.NoError(t, err)
	require.Equal(t, map[string]any{"inventory": text, "later": "kept", "notes": `{"retiredFinalizers":["example.com/old"],"refersToParent":true}`}, data)
	read, err := FromData(data)
	require.NoError(t, err)
	require.Equal(t, &withNotes, read)

	data, err = plain.InData(data)
	require.NoError(t, err)
	require.NotContains(t, data, "notes")
	data["notes"] = "damaged"
	_, err = FromData(data)
	require.ErrorContains(t, err, "damaged")
}
