//! The v1 API's types: `hsa_ven_amd_aqlprofile.h`.

use std::ffi::{c_char, c_int, c_void};

use super::{hsa_agent_t, hsa_signal_t, hsa_status_t, hsa_ven_amd_aqlprofile_block_name_t};

/// What a profile gathers.
pub type hsa_ven_amd_aqlprofile_event_type_t = u32;
/// Counters.
pub const HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC: hsa_ven_amd_aqlprofile_event_type_t = 0;
/// A thread trace.
pub const HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_TRACE: hsa_ven_amd_aqlprofile_event_type_t = 1;

/// Which setting a parameter carries. All but `K_CONCURRENT` concern only traces.
pub type hsa_ven_amd_aqlprofile_parameter_name_t = u32;
/// The CU, or from gfx10 on the WGP, whose instructions are traced: 0 to 15.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_COMPUTE_UNIT_TARGET:
    hsa_ven_amd_aqlprofile_parameter_name_t = 0;
/// Gfx9: whose waves are traced.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_VM_ID_MASK:
    hsa_ven_amd_aqlprofile_parameter_name_t = 1;
/// Gfx9: the whole of `SQ_THREAD_TRACE_MASK`. Used only together with the next two.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_MASK: hsa_ven_amd_aqlprofile_parameter_name_t = 2;
/// Gfx9: the whole of `SQ_THREAD_TRACE_TOKEN_MASK`.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_TOKEN_MASK:
    hsa_ven_amd_aqlprofile_parameter_name_t = 3;
/// Gfx9: the whole of `SQ_THREAD_TRACE_TOKEN_MASK2`.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_TOKEN_MASK2:
    hsa_ven_amd_aqlprofile_parameter_name_t = 4;
/// The shader engines to trace, numbered across all XCCs.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_SE_MASK: hsa_ven_amd_aqlprofile_parameter_name_t =
    5;
/// For streaming counters. Ignored.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_SAMPLE_RATE:
    hsa_ven_amd_aqlprofile_parameter_name_t = 6;
/// Counts while other kernels run, from a read before the kernel to a read after it.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_K_CONCURRENT:
    hsa_ven_amd_aqlprofile_parameter_name_t = 7;
/// On gfx9 a mask of SIMDs, and later the number of one.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_SIMD_SELECTION:
    hsa_ven_amd_aqlprofile_parameter_name_t = 8;
/// Not zero: traces waves, but not their instructions.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_OCCUPANCY_MODE:
    hsa_ven_amd_aqlprofile_parameter_name_t = 9;
/// In the v2 API, the low 32 bits of the trace buffer's size.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_ATT_BUFFER_SIZE:
    hsa_ven_amd_aqlprofile_parameter_name_t = 10;
/// Gfx9: the CUs whose counters are sampled into the trace.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_PERFCOUNTER_MASK:
    hsa_ven_amd_aqlprofile_parameter_name_t = 240;
/// Gfx9: the time between those samples, 0 to 31.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_PERFCOUNTER_CTRL:
    hsa_ven_amd_aqlprofile_parameter_name_t = 241;
/// Gfx9: an SQ event to sample. Give it up to eight times.
pub const HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_PERFCOUNTER_NAME:
    hsa_ven_amd_aqlprofile_parameter_name_t = 242;

/// Where a marker's word goes. Channels up to 15 exist.
pub type hsa_ven_amd_aqlprofile_att_marker_channel_t = u32;
/// Ends a code object's record.
pub const HSA_VEN_AMD_AQLPROFILE_ATT_CHANNEL_0: hsa_ven_amd_aqlprofile_att_marker_channel_t = 0;
/// The low half of its size.
pub const HSA_VEN_AMD_AQLPROFILE_ATT_CHANNEL_1: hsa_ven_amd_aqlprofile_att_marker_channel_t = 1;
/// The low half of its address.
pub const HSA_VEN_AMD_AQLPROFILE_ATT_CHANNEL_2: hsa_ven_amd_aqlprofile_att_marker_channel_t = 2;
/// The high half of its address.
pub const HSA_VEN_AMD_AQLPROFILE_ATT_CHANNEL_3: hsa_ven_amd_aqlprofile_att_marker_channel_t = 3;

/// What `hsa_ven_amd_aqlprofile_get_info` is asked, and what a data callback is given.
pub type hsa_ven_amd_aqlprofile_info_type_t = u32;
/// A `uint32_t`: enough bytes for the command buffer.
pub const HSA_VEN_AMD_AQLPROFILE_INFO_COMMAND_BUFFER_SIZE: hsa_ven_amd_aqlprofile_info_type_t = 0;
/// A `uint32_t`: enough bytes for the output buffer of counters.
pub const HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA_SIZE: hsa_ven_amd_aqlprofile_info_type_t = 1;
/// An info-data record: one sample of an event, or with sample id `UINT32_MAX` their sum.
pub const HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA: hsa_ven_amd_aqlprofile_info_type_t = 2;
/// An info-data record: one shader engine's trace.
pub const HSA_VEN_AMD_AQLPROFILE_INFO_TRACE_DATA: hsa_ven_amd_aqlprofile_info_type_t = 3;
/// A `uint32_t`: the slots of the first event's block.
pub const HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_COUNTERS: hsa_ven_amd_aqlprofile_info_type_t = 4;
/// An id query: a block's number and instances.
pub const HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID: hsa_ven_amd_aqlprofile_info_type_t = 5;
/// A packet that lets the queue's work count.
pub const HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD: hsa_ven_amd_aqlprofile_info_type_t = 6;
/// A packet that hides the queue's work from the counters.
pub const HSA_VEN_AMD_AQLPROFILE_INFO_DISABLE_CMD: hsa_ven_amd_aqlprofile_info_type_t = 7;
/// A packet that waits for the queue's kernels. AMD's header gives it no name.
pub const HSA_VEN_AMD_AQLPROFILE_INFO_WAIT_IDLE_CMD: hsa_ven_amd_aqlprofile_info_type_t = 8;

/// An AQL packet that runs a PM4 stream.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct hsa_ext_amd_aql_pm4_packet_t {
    /// The caller's: the library leaves it as it is.
    pub header: u16,
    /// Written by the library.
    pub pm4_command: [u16; 27],
    /// The caller's: the library leaves it as it is.
    pub completion_signal: hsa_signal_t,
}

/// One thing to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct hsa_ven_amd_aqlprofile_event_t {
    /// The block.
    pub block_name: hsa_ven_amd_aqlprofile_block_name_t,
    /// The block's instance.
    pub block_index: u32,
    /// The event's number in the block.
    pub counter_id: u32,
}

/// One setting of a profile.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct hsa_ven_amd_aqlprofile_parameter_t {
    /// Which setting.
    pub parameter_name: hsa_ven_amd_aqlprofile_parameter_name_t,
    /// Its value.
    pub value: u32,
}

/// A buffer.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct hsa_ven_amd_aqlprofile_descriptor_t {
    /// Its first byte.
    pub ptr: *mut c_void,
    /// Its length in bytes.
    pub size: u32,
}

/// A request, and the caller's buffers for it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct hsa_ven_amd_aqlprofile_profile_t {
    /// The GPU.
    pub agent: hsa_agent_t,
    /// Counters or a trace.
    pub r#type: hsa_ven_amd_aqlprofile_event_type_t,
    /// What to count.
    pub events: *const hsa_ven_amd_aqlprofile_event_t,
    /// The length of `events`.
    pub event_count: u32,
    /// Settings.
    pub parameters: *const hsa_ven_amd_aqlprofile_parameter_t,
    /// The length of `parameters`.
    pub parameter_count: u32,
    /// Where the GPU puts the results.
    pub output_buffer: hsa_ven_amd_aqlprofile_descriptor_t,
    /// Where the library puts the streams. Both the host and the GPU must reach it.
    pub command_buffer: hsa_ven_amd_aqlprofile_descriptor_t,
}

/// The value of an event at one place.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct hsa_ven_amd_aqlprofile_pmc_data_t {
    /// What was counted.
    pub event: hsa_ven_amd_aqlprofile_event_t,
    /// The count.
    pub result: u64,
}

/// The part of an info-data record that depends on its type.
#[derive(Clone, Copy)]
#[repr(C)]
pub union hsa_ven_amd_aqlprofile_data_t {
    /// For counters.
    pub pmc_data: hsa_ven_amd_aqlprofile_pmc_data_t,
    /// For a trace.
    pub trace_data: hsa_ven_amd_aqlprofile_descriptor_t,
}

/// One result.
///
/// ```c
/// struct {
///   uint32_t sample_id;
///   union {
///     hsa_ven_amd_aqlprofile_pmc_data_t pmc_data;
///     hsa_ven_amd_aqlprofile_descriptor_t trace_data;
///   };
/// }
/// ```
#[derive(Clone, Copy)]
#[repr(C)]
pub struct hsa_ven_amd_aqlprofile_info_data_t {
    /// For counters, the place within the XCC. For a trace, the shader engine.
    pub sample_id: u32,
    /// An unnamed union in C.
    pub data: hsa_ven_amd_aqlprofile_data_t,
}

/// A question about a block, and its answer.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct hsa_ven_amd_aqlprofile_id_query_t {
    /// In: the block's name.
    pub name: *const c_char,
    /// Out: its number.
    pub id: u32,
    /// Out: its instances.
    pub instance_count: u32,
}

/// Takes one result.
pub type hsa_ven_amd_aqlprofile_data_callback_t = Option<
    unsafe extern "C" fn(
        info_type: hsa_ven_amd_aqlprofile_info_type_t,
        info_data: *mut hsa_ven_amd_aqlprofile_info_data_t,
        callback_data: *mut c_void,
    ) -> hsa_status_t,
>;

/// Takes a dimension's id and name.
pub type hsa_ven_amd_aqlprofile_eventname_callback_t =
    Option<unsafe extern "C" fn(id: c_int, name: *const c_char) -> hsa_status_t>;

/// Takes one coordinate of a sample.
pub type hsa_ven_amd_aqlprofile_coordinate_callback_t = Option<
    unsafe extern "C" fn(
        position: c_int,
        id: c_int,
        extent: c_int,
        coordinate: c_int,
        name: *const c_char,
        userdata: *mut c_void,
    ) -> hsa_status_t,
>;
