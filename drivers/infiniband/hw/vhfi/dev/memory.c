// SPDX-License-Identifier: GPL-2.0
/*
 * A user MR is mapped once, when it is registered, and its pages' bus addresses go in a
 * page list that the device reads.  A descriptor can then refer to any part of the MR in
 * constant time.  Kernel memory (key 0 and fast registration) has no list, and is mapped
 * for each transfer.
 */
#include <linux/iommu.h>
#include <linux/slab.h>

#include "memory.h"

static_assert(PAGE_SIZE == VHFI_PAGE_SIZE);

/* A list comes in chunks of one page, so that a large MR needs no large block. */
#define VHFI_CHUNK_PAGES	(PAGE_SIZE / sizeof(__le64))

/*
 * The program and the device use an MR's pages at the same time, so ownership never
 * passes between them.  That is also why MRs and transfers may overlap.
 */
#define VHFI_MR_DMA_ATTRS	DMA_ATTR_SKIP_CPU_SYNC

struct vhfi_page_chunk {
	__le64 *pages;
	dma_addr_t dma;
	u32 count;
};

struct vhfi_page_list {
	struct hlist_node node;
	struct rcu_head rcu;
	/*
	 * rdmavt frees an MR just before its list is destroyed, so a new MR may reuse its
	 * address or its key index.  The address and the whole key together are unique.
	 */
	struct ib_mr *ibmr;
	struct rvt_mregion *mr;
	u32 lkey;
	enum dma_data_direction direction;
	u32 num_chunks;
	struct vhfi_page_chunk chunks[];
};

void vhfi_memory_init(struct vhfi_memory *memory, struct device *dev)
{
	memory->dev = dev;
	spin_lock_init(&memory->lock);
	hash_init(memory->page_lists);
}

static int vhfi_refuse_bouncing(struct device *dev)
{
	return dev_err_probe(dev, -EOPNOTSUPP,
			     "DMA is bounced or not coherent; is swiotlb forced?\n");
}

/* An MR is never synced, so the device must reach the program's own pages, not copies. */
int vhfi_memory_check_coherent(struct device *dev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);
	struct page *page;
	dma_addr_t dma;
	int err;

	/* Linux 6.1 asks for syncs behind any IOMMU, but only an untrusted device bounces. */
	if (domain && iommu_is_dma_domain(domain))
		return to_pci_dev(dev)->untrusted ? vhfi_refuse_bouncing(dev) : 0;
	page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	if (!page)
		return -ENOMEM;
	dma = dma_map_page(dev, page, 0, PAGE_SIZE, DMA_TO_DEVICE);
	err = dma_mapping_error(dev, dma);
	if (!err) {
		if (dma_need_sync(dev, dma))
			err = vhfi_refuse_bouncing(dev);
		dma_unmap_page(dev, dma, PAGE_SIZE, DMA_TO_DEVICE);
	}
	__free_page(page);
	return err;
}

static void *vhfi_mr_page(const struct rvt_mregion *mr, u32 page)
{
	return mr->map[page / RVT_SEGSZ]->segs[page % RVT_SEGSZ].vaddr;
}

static void vhfi_chunk_free_pages(struct device *dev, struct vhfi_page_chunk *chunk,
				  enum dma_data_direction direction)
{
	while (chunk->count)
		dma_unmap_page_attrs(dev, le64_to_cpu(chunk->pages[--chunk->count]),
				     PAGE_SIZE, direction, VHFI_MR_DMA_ATTRS);
	kfree(chunk->pages);
}

static int vhfi_page_list_add_chunk(struct device *dev, struct vhfi_page_list *list)
{
	struct vhfi_page_chunk *chunk = &list->chunks[list->num_chunks];
	u32 first = list->num_chunks * VHFI_CHUNK_PAGES;
	u32 count = min_t(u32, list->mr->max_segs - first, VHFI_CHUNK_PAGES);

	chunk->pages = kmalloc_array(count, sizeof(*chunk->pages), GFP_KERNEL);
	if (!chunk->pages)
		return -ENOMEM;

	while (chunk->count < count) {
		void *vaddr = vhfi_mr_page(list->mr, first + chunk->count);
		dma_addr_t dma = dma_map_page_attrs(dev, virt_to_page(vaddr), 0, PAGE_SIZE,
						    list->direction, VHFI_MR_DMA_ATTRS);

		if (dma_mapping_error(dev, dma))
			goto free_pages;
		chunk->pages[chunk->count++] = cpu_to_le64(dma);
	}

	chunk->dma = dma_map_single(dev, chunk->pages, count * sizeof(*chunk->pages),
				    DMA_TO_DEVICE);
	if (dma_mapping_error(dev, chunk->dma))
		goto free_pages;
	list->num_chunks++;
	return 0;

free_pages:
	vhfi_chunk_free_pages(dev, chunk, list->direction);
	return -ENOMEM;
}

static void vhfi_page_list_free(struct device *dev, struct vhfi_page_list *list)
{
	while (list->num_chunks) {
		struct vhfi_page_chunk *chunk = &list->chunks[--list->num_chunks];

		dma_unmap_single(dev, chunk->dma, chunk->count * sizeof(*chunk->pages),
				 DMA_TO_DEVICE);
		vhfi_chunk_free_pages(dev, chunk, list->direction);
	}
	kvfree_rcu(list, rcu);
}

int vhfi_page_list_create(struct vhfi_memory *memory, struct ib_mr *ibmr,
			  struct rvt_mregion *mr)
{
	u32 num_chunks = DIV_ROUND_UP(mr->max_segs, VHFI_CHUNK_PAGES);
	struct vhfi_page_list *list;

	list = kvzalloc(struct_size(list, chunks, num_chunks), GFP_KERNEL);
	if (!list)
		return -ENOMEM;
	list->ibmr = ibmr;
	list->mr = mr;
	list->lkey = mr->lkey;
	list->direction = ib_access_writable(mr->access_flags) ?
			  DMA_BIDIRECTIONAL : DMA_TO_DEVICE;

	while (list->num_chunks < num_chunks) {
		if (vhfi_page_list_add_chunk(memory->dev, list)) {
			vhfi_page_list_free(memory->dev, list);
			return -ENOMEM;
		}
		cond_resched();
	}

	spin_lock(&memory->lock);
	hash_add_rcu(memory->page_lists, &list->node, list->lkey);
	spin_unlock(&memory->lock);
	return 0;
}

/* Returns NULL for a kernel MR. */
struct vhfi_page_list *vhfi_page_list_of(struct vhfi_memory *memory, struct ib_mr *ibmr)
{
	struct vhfi_page_list *list;

	spin_lock(&memory->lock);
	hash_for_each_possible(memory->page_lists, list, node, ibmr->lkey)
		if (list->ibmr == ibmr && list->lkey == ibmr->lkey)
			break;
	spin_unlock(&memory->lock);
	return list;
}

/* Whether the MR's pages were pinned and mapped for writing. */
bool vhfi_page_list_is_writable(const struct vhfi_page_list *list)
{
	return list->direction == DMA_BIDIRECTIONAL;
}

void vhfi_page_list_destroy(struct vhfi_memory *memory, struct vhfi_page_list *list)
{
	spin_lock(&memory->lock);
	hash_del_rcu(&list->node);
	spin_unlock(&memory->lock);
	vhfi_page_list_free(memory->dev, list);
}

/* Under RCU.  The list lives for as long as the caller's reference to @mr. */
static struct vhfi_page_list *vhfi_page_list_find(struct vhfi_memory *memory,
						  const struct rvt_mregion *mr)
{
	struct vhfi_page_list *list;

	hash_for_each_possible_rcu(memory->page_lists, list, node, mr->lkey)
		if (list->mr == mr && list->lkey == mr->lkey)
			break;
	return list;
}

/* Each of the vhfi_add_*() functions returns false once the mapping is full. */
static bool vhfi_add_extent(struct vhfi_mapping *map, struct vhfi_dma_extent extent)
{
	if (map->count == VHFI_MAX_EXTENTS)
		return false;
	map->extents[map->count++] = extent;
	map->length += extent.length;
	return true;
}

static bool vhfi_add_kernel(struct vhfi_mapping *map, void *vaddr, u32 length)
{
	struct vhfi_dma_extent *last = map->count ? &map->extents[map->count - 1] : NULL;

	if (last && !last->paged && last->vaddr + last->length == vaddr) {
		last->length += length;
		map->length += length;
		return true;
	}
	return vhfi_add_extent(map, (struct vhfi_dma_extent) { .vaddr = vaddr, .length = length });
}

/* @at counts bytes from the start of the MR's first page. */
static bool vhfi_add_listed(struct vhfi_mapping *map, const struct vhfi_page_list *list,
			    u64 at, u32 length)
{
	const u32 chunk_bytes = VHFI_CHUNK_PAGES * PAGE_SIZE;

	while (length) {
		u32 in_chunk = at % chunk_bytes;
		struct vhfi_dma_extent extent = {
			.dma = list->chunks[at / chunk_bytes].dma +
			       in_chunk / PAGE_SIZE * sizeof(__le64),
			.length = min(length, chunk_bytes - in_chunk),
			.offset = offset_in_page(at),
			.paged = true,
		};

		if (!vhfi_add_extent(map, extent))
			return false;
		at += extent.length;
		length -= extent.length;
	}
	return true;
}

static bool vhfi_add_unlisted(struct vhfi_mapping *map, const struct rvt_mregion *mr,
			      u64 at, u32 length)
{
	while (length) {
		u32 step = min_t(u32, length, PAGE_SIZE - offset_in_page(at));
		void *page = vhfi_mr_page(mr, at >> PAGE_SHIFT);

		if (!vhfi_add_kernel(map, page + offset_in_page(at), step))
			return false;
		at += step;
		length -= step;
	}
	return true;
}

static bool vhfi_add_sge(struct vhfi_memory *memory, struct vhfi_mapping *map,
			 const struct rvt_sge *sge, u32 offset, u32 length)
{
	const struct rvt_mregion *mr = sge->mr;
	const struct vhfi_page_list *list;
	u64 at;

	/* Inline data has no MR. */
	if (!mr || !mr->lkey)
		return vhfi_add_kernel(map, sge->vaddr + offset, length);

	at = ((u64)sge->m * RVT_SEGSZ + sge->n) * PAGE_SIZE +
	     offset_in_page(sge->vaddr) + offset;
	if (at + length > (u64)mr->max_segs * PAGE_SIZE)
		return false;

	list = vhfi_page_list_find(memory, mr);
	if (list)
		return vhfi_add_listed(map, list, at, length);
	return vhfi_add_unlisted(map, mr, at, length);
}

static void vhfi_trim(struct vhfi_mapping *map, u32 length)
{
	while (map->length > length) {
		struct vhfi_dma_extent *last = &map->extents[map->count - 1];
		u32 cut = min(last->length, map->length - length);

		map->length -= cut;
		last->length -= cut;
		if (!last->length)
			map->count--;
	}
}

static int vhfi_map_kernel_extents(struct vhfi_memory *memory, struct vhfi_mapping *map)
{
	unsigned int i;

	for (i = 0; i < map->count; i++) {
		struct vhfi_dma_extent *extent = &map->extents[i];

		if (extent->paged)
			continue;
		extent->dma = dma_map_page_attrs(memory->dev, virt_to_page(extent->vaddr),
						 offset_in_page(extent->vaddr), extent->length,
						 map->direction, VHFI_MR_DMA_ATTRS);
		if (dma_mapping_error(memory->dev, extent->dma)) {
			map->count = i;
			vhfi_unmap(memory, map);
			return -ENOMEM;
		}
	}
	return 0;
}

/**
 * vhfi_map - make a span of memory ready for the device, under RCU
 * @memory: the device's page lists
 * @map: receives the extents, and in its length the bytes that they cover
 * @span: what to map; the caller holds its MRs until vhfi_unmap()
 * @mtu: if the extents run out, the mapping ends at a multiple of this
 * @direction: which way the data moves
 *
 * Return: 0, or a negative errno with nothing mapped.
 */
int vhfi_map(struct vhfi_memory *memory, struct vhfi_mapping *map,
	     struct vhfi_span span, u32 mtu, enum dma_data_direction direction)
{
	const struct rvt_sge *sge;

	map->count = 0;
	map->length = 0;
	map->direction = direction;

	for (sge = span.sges; map->length < span.length; sge++) {
		u32 length;

		if (span.offset >= sge->sge_length) {
			span.offset -= sge->sge_length;
			continue;
		}
		length = min(sge->sge_length - span.offset, span.length - map->length);
		if (!vhfi_add_sge(memory, map, sge, span.offset, length)) {
			vhfi_trim(map, round_down(map->length, mtu));
			if (!map->length)
				return -EFAULT;
			break;
		}
		span.offset = 0;
	}
	return vhfi_map_kernel_extents(memory, map);
}

void vhfi_fill_extents(struct vhfi_desc *desc, const struct vhfi_mapping *map)
{
	unsigned int i;

	desc->num_extents = map->count;
	desc->length = cpu_to_le32(map->length);
	for (i = 0; i < map->count; i++) {
		const struct vhfi_dma_extent *extent = &map->extents[i];

		desc->extents[i] = (struct vhfi_extent) {
			.addr = cpu_to_le64(extent->dma),
			.length = cpu_to_le32(extent->length),
			.offset = cpu_to_le16(extent->offset),
			.flags = cpu_to_le16(extent->paged ? VHFI_EXTENT_PAGED : 0),
		};
	}
}

void vhfi_unmap(struct vhfi_memory *memory, struct vhfi_mapping *map)
{
	while (map->count) {
		struct vhfi_dma_extent *extent = &map->extents[--map->count];

		if (!extent->paged)
			dma_unmap_page_attrs(memory->dev, extent->dma, extent->length,
					     map->direction, VHFI_MR_DMA_ATTRS);
	}
	map->length = 0;
}
