package fake

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

// Kubeconfig lets another program, such as kubectl, use the cluster as an administrator. The first
// call starts to serve on a free port of 127.0.0.1, with TLS and a random token, and Close ends that.
// Later calls return the same kubeconfig. The program's requests are logged and intercepted.
func (c *Cluster) Kubeconfig() ([]byte, error) {
	c.socketMu.Lock()
	defer c.socketMu.Unlock()
	if c.server.Closed() {
		return nil, errClosed
	}
	if c.socket == nil {
		var err error
		if c.socket, err = c.listen(); err != nil {
			return nil, fmt.Errorf("serving the fake cluster on %s: %w", loopback, err)
		}
	}
	return clientcmd.Write(c.socket.kubeconfig)
}

const loopback = "127.0.0.1"

// socket serves the cluster to other programs.
type socket struct {
	server     *http.Server
	kubeconfig clientcmdapi.Config
	stopped    chan struct{}
}

func (c *Cluster) listen() (*socket, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", net.JoinHostPort(loopback, "0"), &tls.Config{Certificates: []tls.Certificate{pair}})
	if err != nil {
		return nil, err
	}
	const name = "fake"
	s := &socket{
		// The transport has no user, so a request must show a token. A client that hangs up is not worth a log line.
		server: &http.Server{Handler: transport{cluster: c, observed: true}, ErrorLog: log.New(io.Discard, "", 0)},
		kubeconfig: clientcmdapi.Config{
			Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + listener.Addr().String(), CertificateAuthorityData: certificate}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: c.server.AdministratorToken()}},
			Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
			CurrentContext: name,
		},
		stopped: make(chan struct{}),
	}
	go func() {
		defer close(s.stopped)
		_ = s.server.Serve(listener) // It returns when the server is closed.
	}()
	return s, nil
}

func (c *Cluster) closeSocket() {
	c.socketMu.Lock()
	defer c.socketMu.Unlock()
	if c.socket != nil {
		_ = c.socket.server.Close() // Nothing is lost if the listener is already closed.
		<-c.socket.stopped
	}
}

// ServeHTTP answers a request that came through the socket.
func (t transport) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	response, err := t.RoundTrip(in)
	if err != nil {
		// This breaks the connection, which is how a client meets a failure of the transport.
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	// A watch must send its header before its first event. An error means that the client has gone.
	out := flushing{w}
	if _, err := out.Write(nil); err == nil {
		_, _ = io.Copy(out, response.Body)
	}
}

// flushing sends each write at once.
type flushing struct{ http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.ResponseWriter.Write(data)
	if err == nil {
		err = http.NewResponseController(f.ResponseWriter).Flush()
	}
	return n, err
}
