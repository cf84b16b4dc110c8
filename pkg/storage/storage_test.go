package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	listers "github.com/kserve/kserve/pkg/client/listers/serving/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/spec"
)

func mount(ctx context.Context, credentials Credentials, uri string, storage *v1beta1.StorageSpec) (*corev1.PodSpec, error) {
	provider := Provider{listers.NewClusterStorageContainerLister(cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)), credentials}
	pod := &corev1.PodSpec{Containers: []corev1.Container{{Name: "kserve-container"}}}
	return pod, provider.Mount(ctx, pod, Request{Namespace: "ns", Spec: storage, URIs: []v1beta1.StorageUri{{Uri: uri, MountPath: "/mnt/models"}}}, config.Default())
}

func TestSecretValuesStayInTheSecret(t *testing.T) {
	meta := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "ns", Name: name} }
	credentials := CredentialsFrom(fake.NewClientset(
		&corev1.ServiceAccount{ObjectMeta: meta("default"), Secrets: []corev1.ObjectReference{{Name: "web"}}},
		&corev1.Secret{ObjectMeta: meta("web"), Data: map[string][]byte{"https-host": []byte("example.com"), "headers": []byte("sesame")}},
		&corev1.Secret{ObjectMeta: meta("storage-config"), Data: map[string][]byte{"broken": []byte("§esame")}},
	).CoreV1())

	pod, err := mount(t.Context(), credentials, "https://example.com/a", nil)
	if env := pod.InitContainers[0].Env[0]; err != nil || env.Name != "example.com-headers" || env.Value != "" || env.ValueFrom.SecretKeyRef.Key != "headers" {
		t.Errorf("Got %+v, %v", env, err)
	}
	_, err = mount(t.Context(), credentials, "s3://a", &v1beta1.StorageSpec{StorageKey: ptr.To("broken"), Parameters: &map[string]string{}})
	if got := fmt.Sprint(err); got != "invalid json encountered in key broken of storage secret storage-config" {
		t.Error("Got ", got)
	}
}

// KServe's builder would go on without credentials, and the changed template would restart the pods.
func TestAFailedReadIsNotTakenForNoCredentials(t *testing.T) {
	unavailable := errors.New("unavailable")
	credentials := Credentials{ServiceAccount: func(context.Context, string, string) (*corev1.ServiceAccount, error) { return nil, unavailable }}
	if _, err := mount(t.Context(), credentials, "s3://a", nil); !errors.Is(err, unavailable) {
		t.Error("Got ", err)
	}
}

func FuzzURIs(f *testing.F) {
	for _, seed := range []string{"s3://a/b", "pvc://claim/../b", "pvc://", "oci://a:1", "oci://a'; reboot '", "oci+native://a", "oci+://", "/local"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		pod, err := mount(t.Context(), NoCredentials(), uri, nil)
		if _, explained := errors.AsType[*spec.Fault](err); err != nil && !explained {
			t.Fatalf("%q: %v is no Fault", uri, err)
		}
		for _, container := range pod.InitContainers {
			if container.Name == "storage-initializer" && (len(container.Args) != 2 || container.Args[0] != uri) {
				t.Errorf("%q became the arguments %q", uri, container.Args)
			}
			if strings.ContainsAny(container.Image, "'\"$;` \n\\") {
				t.Errorf("%q reaches a shell", container.Image)
			}
		}
	})
}
