#[test]
fn writes_a_temporary_file() {
    std::fs::write(std::env::temp_dir().join("number"), itoa::Buffer::new().format(7)).unwrap();
}
