package informer

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const pageSize = 250

// page lists one page, and transforms it at once. An informer would hold the whole kind untransformed,
// so that a restart would take several times the memory that running does.
func (s Source) page(ctx context.Context, namespace string, opts metav1.ListOptions) (runtime.Object, error) {
	if opts.ResourceVersion == "0" {
		opts.ResourceVersion = "" // The server ignores the limit for "any version".
	}
	opts.Limit = min(opts.Limit, pageSize)
	list, err := s.list(ctx, namespace, opts)
	if err != nil {
		return nil, err
	}
	listMeta, err := meta.ListAccessor(list)
	if err != nil {
		return nil, err
	}
	page := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: listMeta.GetResourceVersion(), Continue: listMeta.GetContinue()}}
	return page, meta.EachListItemWithAlloc(list, func(obj runtime.Object) error {
		item, err := s.Transform(obj)
		if err == nil {
			page.Items = append(page.Items, item.(runtime.Object))
		}
		return err
	})
}
