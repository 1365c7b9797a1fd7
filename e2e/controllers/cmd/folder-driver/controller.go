package main

import (
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const size = 1 << 30

// A handle starts with the namespace that it was made for, so that tests which share the store can tell theirs.
// The sidecars pass that on with --extra-create-metadata.
type controller struct {
	csi.UnimplementedControllerServer
	store store
}

func (controller) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	response := &csi.ControllerGetCapabilitiesResponse{}
	for _, kind := range []csi.ControllerServiceCapability_RPC_Type{
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME,
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT,
		csi.ControllerServiceCapability_RPC_LIST_SNAPSHOTS,
	} {
		rpc := &csi.ControllerServiceCapability_Rpc{Rpc: &csi.ControllerServiceCapability_RPC{Type: kind}}
		response.Capabilities = append(response.Capabilities, &csi.ControllerServiceCapability{Type: rpc})
	}
	return response, nil
}

// A file `busy` in a snapshot keeps volumes that are made from it from being finished.
func (c controller) CreateVolume(_ context.Context, request *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	handle := request.Parameters["csi.storage.k8s.io/pvc/namespace"] + "." + request.Name
	from := ""
	if snapshot := request.VolumeContentSource.GetSnapshot(); snapshot != nil {
		from = "snapshots/" + snapshot.SnapshotId
		if !c.store.has(from) {
			return nil, status.Error(codes.NotFound, "no such snapshot")
		}
		if c.store.has(from + "/busy") {
			return nil, status.Error(codes.Aborted, "the snapshot is still being copied")
		}
	}
	volume := &csi.Volume{VolumeId: handle, CapacityBytes: size, ContentSource: request.VolumeContentSource}
	return &csi.CreateVolumeResponse{Volume: volume}, c.store.create("disks/"+handle, from)
}

func (c controller) DeleteVolume(_ context.Context, request *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	return &csi.DeleteVolumeResponse{}, c.store.delete("disks/" + request.VolumeId)
}

// A file `refuse` on the disk makes its snapshots fail, and a file `slow` keeps them from getting ready.
func (c controller) CreateSnapshot(_ context.Context, request *csi.CreateSnapshotRequest) (*csi.CreateSnapshotResponse, error) {
	if err := authorize(request.Secrets); err != nil {
		return nil, err
	}
	disk := "disks/" + request.SourceVolumeId
	if c.store.has(disk + "/refuse") {
		return nil, status.Error(codes.FailedPrecondition, "the disk refuses snapshots")
	}
	handle := request.Parameters["csi.storage.k8s.io/volumesnapshot/namespace"] + "." + request.Name
	snapshot := snapshotOf(handle, !c.store.has(disk+"/slow"))
	return &csi.CreateSnapshotResponse{Snapshot: snapshot}, c.store.create("snapshots/"+handle, disk)
}

func (c controller) DeleteSnapshot(_ context.Context, request *csi.DeleteSnapshotRequest) (*csi.DeleteSnapshotResponse, error) {
	if err := authorize(request.Secrets); err != nil {
		return nil, err
	}
	return &csi.DeleteSnapshotResponse{}, c.store.delete("snapshots/" + request.SnapshotId)
}

func (c controller) ListSnapshots(_ context.Context, request *csi.ListSnapshotsRequest) (*csi.ListSnapshotsResponse, error) {
	response := &csi.ListSnapshotsResponse{}
	if c.store.has("snapshots/" + request.SnapshotId) {
		response.Entries = []*csi.ListSnapshotsResponse_Entry{{Snapshot: snapshotOf(request.SnapshotId, true)}}
	}
	return response, authorize(request.Secrets)
}

func snapshotOf(handle string, isReady bool) *csi.Snapshot {
	return &csi.Snapshot{SnapshotId: handle, SizeBytes: size, CreationTime: timestamppb.Now(), ReadyToUse: isReady}
}

// Like Ceph's driver, this one has no credentials of its own: the snapshot class names a Secret.
func authorize(secrets map[string]string) error {
	if secrets["password"] == "" {
		return status.Error(codes.Unauthenticated, "no password")
	}
	return nil
}
