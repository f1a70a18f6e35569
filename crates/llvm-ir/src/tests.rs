//! The pass on small modules. The comparison with `opt` is among the command's tests.

use crate::{Version, lower, metadata};

const VERSIONS: [Version; 5] = [
    Version::Llvm6,
    Version::Llvm14,
    Version::Llvm16,
    Version::Llvm19,
    Version::Llvm22,
];

const TYPED: &str = r#"; @child stays in this comment
@text = constant [7 x i8] c"@child;"
@slot = global i8* bitcast (void (i32)* @child to i8*)
define internal amdgpu_kernel void @child(i32 %n) #0 { ret void }
define void @helper() #1 {
  call void @helper()
  %p = load i8*, i8** @slot
  ret void
}
define amdgpu_kernel void @parent() #1 { call void @helper() ret void }
define amdgpu_kernel void @idle() #1 { ret void }
attributes #0 = { "enqueued-block" }
attributes #1 = { nounwind }
"#;

fn lowered(ir: &str, version: Version) -> String {
    String::from_utf8(lower(ir.as_bytes(), version).unwrap()).unwrap()
}

#[test]
fn only_what_must_change_does() {
    let expected = r#"; @child stays in this comment
@text = constant [7 x i8] c"@child;"
@slot = global i8* addrspacecast (i8 addrspace(1)* bitcast ([2 x i64] addrspace(1)* @child.runtime_handle to i8 addrspace(1)*) to i8*)
@child.runtime_handle = addrspace(1) global [2 x i64] zeroinitializer
define dso_local amdgpu_kernel void @child(i32 %n) #0 { ret void }
define void @helper() #1 {
  call void @helper()
  %p = load i8*, i8** @slot
  ret void
}
define amdgpu_kernel void @parent() #2 { call void @helper() ret void }
define amdgpu_kernel void @idle() #1 { ret void }
attributes #0 = { "enqueued-block" "runtime-handle"="child.runtime_handle" }
attributes #1 = { nounwind }
attributes #2 = { nounwind "calls-enqueue-kernel" }
"#;
    assert_eq!(lowered(TYPED, Version::Llvm14), expected);
    assert_eq!(
        lowered(&TYPED.replace('\n', "\r\n"), Version::Llvm14),
        expected.replace('\n', "\r\n")
    );
}

#[test]
fn a_second_run_changes_nothing() {
    for version in VERSIONS {
        let once = lowered(TYPED, version);
        assert_ne!(once, TYPED);
        assert_eq!(lowered(&once, version), once, "{version:?}");
    }
}

#[test]
fn unnamed_kernels_are_named_and_the_rest_renumbered() {
    let ir = "define internal amdgpu_kernel void @0() \"enqueued-block\" { ret void }\n@1 = global ptr @0\n@2 = global ptr @1\n";
    let text = lowered(ir, Version::Llvm19);
    assert!(
        text.contains("void @__amdgpu_enqueued_kernel() #0 \"enqueued-block\""),
        "{text}"
    );
    assert!(text.contains("@0 = global ptr addrspacecast (ptr addrspace(1) @__amdgpu_enqueued_kernel.runtime_handle to ptr)\n@1 = global ptr @0\n"));
}

#[test]
fn a_clash_renames_the_handle_and_the_attribute_alike() {
    let text = lowered(
        "@k.runtime_handle = global i8 0\ndeclare amdgpu_kernel void @k() \"enqueued-block\"\n",
        Version::Llvm19,
    );
    assert!(
        text.contains("@k.runtime_handle.1 = addrspace(1)")
            && text.contains("\"runtime-handle\"=\"k.runtime_handle.1\""),
        "{text}"
    );
}

#[test]
fn an_earlier_form_is_carried_over_to_llvm_22() {
    let text = lowered(&lowered(TYPED, Version::Llvm19), Version::Llvm22);
    assert!(
        text.contains("zeroinitializer, section \".amdgpu.kernel.runtime.handle\"")
            && text.contains("#0 !associated !0 {"),
        "{text}"
    );
    assert_eq!(lowered(&text, Version::Llvm22), text);
}

#[test]
fn metadata_names_the_handle_and_the_queue() {
    let text = |version| metadata(lowered(TYPED, version).as_bytes(), version).unwrap();
    assert!(text(Version::Llvm6).contains("RuntimeHandle: child_runtime_handle"));
    assert_eq!(
        text(Version::Llvm14)
            .matches("hidden_default_queue")
            .count(),
        1
    );
    assert!(
        text(Version::Llvm22).contains(
            ".device_enqueue_symbol: child.runtime.handle\n    .kernarg_segment_size: 264"
        )
    );
}

#[test]
fn what_is_added_stays_apart_from_the_next_word() {
    let ir = "define amdgpu_kernel void @block()align 4 \"enqueued-block\" { ret void }";
    let once = lowered(ir, Version::Llvm19);
    assert!(once.contains("@block() #0 align 4"), "{once}");
    assert_eq!(lowered(&once, Version::Llvm19), once);
}

#[test]
fn unreadable_input_is_refused_at_its_place() {
    let fault = |ir: &'static str| {
        let error = lower(ir.as_bytes(), Version::Llvm22).unwrap_err();
        &ir[error.span.unwrap()]
    };
    assert_eq!(fault("define void @f() {\n ret void\n"), "{");
    assert_eq!(fault("@g = global [1 x i8] c\"x"), "\"");
    assert_eq!(fault("kernel void f() {}"), "kernel");
    assert_eq!(fault("define void @f() { ret void } oops"), "oops");
    assert_eq!(fault("declare amdgpu_kernel void @f() #7"), "#7");
    assert_eq!(fault("declare !dbg internal = void @f()"), "=");
    assert_eq!(fault("declare @f internal void @f()"), "@f");
    assert_eq!(fault("attributes !1 = { nounwind }"), "attributes");
    assert_eq!(fault("attributes #0 = { \"key\"= }"), "=");
    assert_eq!(
        fault("declare void @block() \"enqueued-block\"\n!4294967295 = !{}"),
        "!4294967295"
    );
    assert!(
        lower(b"BC\xc0\xde\x35", Version::Llvm22)
            .unwrap_err()
            .help
            .contains("llvm-dis")
    );
}

#[test]
fn damaged_modules_never_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let rich = lowered(TYPED, Version::Llvm22)
        + "define amdgpu_kernel void @0(<{ i8, [2 x %t] }> %a, ptr byref(i8) align 4) #0 { ret void }\n";
    for source in [TYPED, &rich] {
        let words: Vec<&str> = source.split_inclusive([' ', '\n', '(', ')']).collect();
        for _ in 0..3000 {
            let mut damaged = words.clone();
            for _ in 0..random.usize(1..4) {
                damaged[random.usize(..words.len())] = if random.bool() {
                    ""
                } else {
                    words[random.usize(..words.len())]
                };
            }
            let version = VERSIONS[random.usize(..VERSIONS.len())];
            match lower(damaged.concat().as_bytes(), version) {
                Ok(text) => drop(metadata(&text, version)),
                Err(error) => assert!(error.span.is_some()),
            }
        }
    }
}
