//go:build linux

package bench

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kconverge/kconverge/bench/internal/process"
	"github.com/kconverge/kconverge/bench/internal/shop"
	"github.com/kconverge/kconverge/internal/testenv"
)

// patienceFor is the time after which an operator is taken never to get done with a phase.
func patienceFor(parents int) time.Duration {
	return time.Minute + time.Duration(parents)*time.Second/2
}

// site is the server on which the operators run, one after another.
type site struct {
	tb              testing.TB
	cfg             *rest.Config
	client          client.WithWatch
	kubeconfig, bin string
}

func newSite(tb testing.TB, operators []operator) *site {
	log.SetLogger(logr.Discard())
	s := &site{tb: tb, bin: tb.TempDir()}
	args := []string{"build", "-buildvcs=false", "-o", s.bin}
	for _, o := range operators {
		args = append(args, "./operators/"+o.program)
	}
	output, err := exec.CommandContext(tb.Context(), "go", args...).CombinedOutput()
	require.NoError(tb, err, "%s", output)
	// go test repeats a cached result unless the test itself has opened what changed.
	require.NoError(tb, fs.WalkDir(os.DirFS("."), ".", func(_ string, _ fs.DirEntry, err error) error { return err }))

	s.cfg = testenv.Start(tb).Config()
	s.cfg.DisableCompression = true
	s.kubeconfig = testenv.Kubeconfig(tb, s.cfg)
	s.client, err = client.NewWithWatch(s.cfg, client.Options{Scheme: shop.Scheme()})
	require.NoError(tb, err)
	crd := &unstructured.Unstructured{}
	require.NoError(tb, yaml.Unmarshal(shop.CRD, &crd.Object))
	require.NoError(tb, s.client.Create(tb.Context(), crd))
	require.Eventually(tb, func() bool { return s.client.List(tb.Context(), &shop.List{}) == nil }, time.Minute, 50*time.Millisecond)
	return s
}

// each makes n requests, several at a time.
func (s *site) each(n int, request func(i int) error) {
	var requests errgroup.Group
	requests.SetLimit(8)
	for i := range n {
		requests.Go(func() error { return request(i) })
	}
	require.NoError(s.tb, requests.Wait())
}

// addOthers creates ConfigMaps and Secrets in equal numbers. Like certificates, they do not compress well.
func (s *site) addOthers(n int) {
	const size = 50 << 10
	namespace := testenv.Namespace(s.tb, s.cfg)
	s.each(n, func(i int) error {
		random := make([]byte, base64.StdEncoding.DecodedLen(size))
		rand.Read(random)
		meta, data := metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("other-", i)}, map[string]string{"bundle": base64.StdEncoding.EncodeToString(random)}
		if i%2 == 0 {
			return s.client.Create(s.tb.Context(), &corev1.ConfigMap{ObjectMeta: meta, Data: data})
		}
		return s.client.Create(s.tb.Context(), &corev1.Secret{ObjectMeta: meta, StringData: data})
	})
}

// running is an operator's process.
type running struct {
	tb       testing.TB
	cmd      *exec.Cmd
	commands io.WriteCloser
	answers  *json.Decoder
	stop     func()
	patience time.Duration
}

func (s *site) start(o operator, parents int) *running {
	cmd := exec.Command(filepath.Join(s.bin, o.program))
	// With no other variable, the runtime has its defaults.
	cmd.Env = []string{"KUBECONFIG=" + s.kubeconfig, process.ProfileVar + "=" + *profileDir}
	cmd.Stderr = os.Stderr
	commands, err := cmd.StdinPipe()
	require.NoError(s.tb, err)
	answers, err := cmd.StdoutPipe()
	require.NoError(s.tb, err)
	require.NoError(s.tb, cmd.Start())
	r := &running{tb: s.tb, cmd: cmd, commands: commands, answers: json.NewDecoder(answers), patience: patienceFor(parents)}
	r.stop = sync.OnceFunc(func() {
		assert.NoError(s.tb, commands.Close())
		assert.NoError(s.tb, cmd.Wait())
	})
	s.tb.Cleanup(r.stop)
	return r
}

func (r *running) do(command process.Command) (usage process.Usage) {
	defer time.AfterFunc(r.patience, func() { _ = r.cmd.Process.Kill() }).Stop()
	require.NoError(r.tb, json.NewEncoder(r.commands).Encode(command))
	require.NoError(r.tb, r.answers.Decode(&usage), "the operator has ended before its answer to %s", command.Verb)
	return usage
}
